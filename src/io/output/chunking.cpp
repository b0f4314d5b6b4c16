#include "io/output/chunking.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <utility>

#include "core/error.hpp"
#include "core/shape.hpp"
#include "core/text.hpp"
#include "io/read/codecs.hpp"

namespace gpubatch::io {

void Chunking::require_among(const std::vector<std::string>& axes, const std::string& file) const {
  for (const auto& [name, length] : lengths) {
    if (std::ranges::count(axes, name) > 0) continue;
    throw InputError(fmt::format("--chunks: {} has no axis '{}'; its axes are ({})", file, name,
                                 fmt::join(axes, ", ")),
                     {.option = "chunks"});
  }
}

std::map<std::string, size_t> parse_chunk_lengths(std::string_view text) {
  std::map<std::string, size_t> lengths;
  for (std::string_view item : split(text, ',')) {
    while (item.starts_with(' ')) item.remove_prefix(1);
    const size_t sign = std::min(item.rfind('='), item.size());
    const std::string_view name = item.substr(0, sign);
    const std::string_view number = item.substr(std::min(sign + 1, item.size()));
    size_t length = SIZE_MAX;
    const auto [end, fault] = std::from_chars(number.data(), number.data() + number.size(), length);
    const bool is_count = fault == std::errc{} && end == number.data() + number.size();
    if (name.empty() || (number != "-1" && (!is_count || length == 0)) ||
        !lengths.emplace(name, length).second) {
      throw InputError(fmt::format(
          "'{}' is not AXIS=LENGTH, with each axis once and a length above 0, or -1 for all of it",
          item));
    }
  }
  return lengths;
}

OutputChunks OutputChunks::of(std::vector<size_t> lengths, const std::vector<std::string>& axes,
                              size_t element_bytes, const Chunking& chunking) {
  // It stays in a core's cache, and is large enough for a file or a request of its own.
  constexpr size_t usual_bytes = 2 * mib;
  std::vector<size_t> chunk(lengths.size(), 1);
  size_t bytes = element_bytes;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (const auto asked = chunking.lengths.find(axes[i]); asked != chunking.lengths.end())
      bytes *= chunk[i] = std::clamp<size_t>(lengths[i], 1, asked->second);
  }
  if (bytes > largest_chunk_bytes) {
    throw InputError("--chunks: a chunk would be over the limit of 2 GiB; give shorter lengths",
                     {.option = "chunks"});
  }
  for (size_t i = lengths.size(); i-- > 0;) {
    if (chunking.lengths.contains(axes[i]) || lengths[i] == 0) continue;
    const size_t parts = ceil_div(lengths[i], std::max<size_t>(usual_bytes / bytes, 1));
    bytes *= chunk[i] = ceil_div(lengths[i], parts);
  }
  return {std::move(lengths), std::move(chunk)};
}

size_t OutputChunks::chunk_elements() const { return Shape(chunk).elements(); }

std::vector<size_t> OutputChunks::counts() const {
  std::vector<size_t> along(lengths.size());
  for (size_t i = 0; i < along.size(); ++i) along[i] = ceil_div(lengths[i], chunk[i]);
  return along;
}

std::vector<size_t> OutputChunks::place_of(size_t number) const {
  std::vector<size_t> place = counts();
  for (size_t i = place.size(); i-- > 0;) {
    const size_t count = place[i];
    place[i] = number % count;
    number /= count;
  }
  return place;
}

}  // namespace gpubatch::io
