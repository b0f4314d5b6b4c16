#include "engine/sinks/sink.hpp"

#include <fmt/format.h>

namespace gpubatch::engine {

void refuse_damaged(const std::string& path) {
  throw InputError(
      fmt::format("the checkpoint is damaged: {} is not as it was saved; restore it, or remove the "
                  "folder to start again",
                  path));
}

}  // namespace gpubatch::engine
