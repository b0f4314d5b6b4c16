#include "engine/model/job.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/units.hpp"
#include "io/footprint.hpp"

namespace gpubatch::engine {

size_t described_bytes(const Inputs& inputs) {
  size_t bytes = 0;
  for (const io::InputArray& input : inputs) bytes += io::footprint_of(input.manifest());
  return bytes;
}

void Job::hold(const std::string& what, size_t bytes) const {
  held[what] = bytes;
  require_host_bytes(held_bytes());
}

size_t Job::held_bytes() const {
  size_t bytes = 0;
  for (const auto& [what, part] : held) bytes += part;
  return bytes - std::min(bytes, io::free_bytes);
}

void Job::require_host_bytes(size_t needed, std::string_view advice) const {
  const size_t limit = std::min(settings.memory.value_or(SIZE_MAX), placement.host_bytes);
  if (needed <= limit) return;
  std::string cause;
  if (held_bytes() > needed / 4) {
    const auto& [what, bytes] =
        *std::ranges::max_element(held, {}, [](const auto& part) { return part.second; });
    cause =
        fmt::format(", of which {} is for {}", format_size(std::min(bytes, held_bytes())), what);
  }
  throw InputError(fmt::format("a rank needs {} ({} bytes) of host memory{}, but {}{}",
                               format_size(needed), needed, cause, describe_limit(limit), advice),
                   {.option = "memory"});
}

std::string Job::describe_limit(size_t limit) const {
  return limit == settings.memory ? fmt::format("--memory is {}", format_size(limit))
                                  : fmt::format("only {} is free for it", format_size(limit));
}

}  // namespace gpubatch::engine
