#include "batch/job/built_in.hpp"

#include <array>
#include <stdexcept>

namespace gpubatch::batch {

std::span<const BuiltInFile> built_in_files() {
  static constexpr std::array files{
#include "built_in_files.inc"
  };
  return files;
}

std::string_view built_in_text(std::string_view path) {
  for (const BuiltInFile& file : built_in_files()) {
    if (file.path == path) return file.text;
  }
  throw std::logic_error("a built-in file is missing");
}

}  // namespace gpubatch::batch
