#include "io/footprint.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch::io {
namespace {

size_t footprint_of_axes(const std::vector<Axis>& axes) {
  size_t bytes = 0;
  for (const Axis& axis : axes) {
    bytes += footprint_of(axis.texts) + axis.numbers.size() +
             (axis.period_starts.size() + axis.bounds.size()) * sizeof(double) +
             footprint_of_axes(axis.auxiliary);
    for (const GridAxis& grid : axis.grids)
      bytes += grid.offsets.size() * sizeof(size_t) + (grid.cells ? grid.cells->numbers.size() : 0);
  }
  return bytes;
}

}  // namespace

size_t footprint_of(std::string_view text) {
  // A longer text has an allocation, with a word of glibc's before it and a zero after it.
  constexpr size_t longest_in_place = 15;
  return sizeof(std::string) + (text.size() > longest_in_place ? round_up(text.size() + 9, 16) : 0);
}

size_t footprint_of(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += footprint_of(text);
  return bytes;
}

size_t footprint_of(const Labels& labels) {
  return footprint_of(labels.columns) + footprint_of(labels.row_names) + footprint_of(labels.keys) +
         footprint_of_axes(labels.axes);
}

size_t footprint_of(const Manifest& manifest) {
  size_t bytes = input_label_copies * footprint_of(manifest.labels) +
                 manifest.row_order.size() * sizeof(size_t);
  // A text file's index of its rows grows with it. The rest is the stated overhead of a file.
  constexpr size_t usual_kind_bytes = 256;
  for (const Manifest::Kind& kind : manifest.kinds)
    bytes += 2 * (std::max(kind.packed.size(), usual_kind_bytes) - usual_kind_bytes);
  return bytes;
}

bool labels_fit(size_t bytes, const ReadOptions& options) {
  return input_label_copies * bytes <= std::max(options.memory, free_bytes);
}

void refuse_labels(const std::string& what, size_t bytes, const ReadOptions& options) {
  const size_t needed = input_label_copies * bytes;
  throw InputError(
      fmt::format("a rank needs {} ({} bytes) of host memory for {}, but --memory is {}",
                  format_size(needed), needed, what, format_size(options.memory)),
      {.option = "memory"});
}

}  // namespace gpubatch::io
