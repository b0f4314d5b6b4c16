#include "io/fortran_order.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

namespace gpubatch::io {
namespace {

/// Where an element comes in the file, given where it comes in row order.
size_t stored_index(const Shape& shape, size_t element) {
  size_t stored = 0;
  for (size_t axis = shape.axes().size(); axis-- > 0;) {
    const size_t length = shape.axes()[axis];
    stored = stored * length + element % length;
    element /= length;
  }
  return stored;
}

}  // namespace

void read_fortran_order(const ArrayFile& array, const File& file, size_t first, size_t width,
                        size_t count, std::byte* to) {
  const size_t size = size_of(array.dtype);
  // A row of a block fills a cache line, and the block stays in cache while it is transposed.
  const Split strips{{0, std::min(width, count)}, 64 / size};
  const Split bands{{0, ceil_div(count, width)}, 256 * kib / size / strips[0].count};
  const size_t pitch = bands[0].count * size;
  std::vector<std::byte> block(strips[0].count * pitch);

  for (size_t i = 0; i < bands.parts() * strips.parts(); ++i) {
    const Range band = bands[i / strips.parts()];
    const Range strip = strips[i % strips.parts()];
    const size_t corner = band.first * width + strip.first;
    for (size_t column = 0; column < strip.count && corner + column < count; ++column) {
      const size_t rows = std::min(band.count, ceil_div(count - corner - column, width));
      const size_t top = first + band.first * array.stored_shape.columns() + strip.first + column;
      file.read(array.offset + stored_index(array.stored_shape, top) * size,
                {&block[column * pitch], rows * size});
    }
    visit(array.dtype, [&]<class Stored>(Stored) {
      for (size_t row = 0, start = corner; row < band.count && start < count;
           ++row, start += width) {
        const std::byte* from = &block[row * sizeof(Stored)];
        const size_t end = std::min(start + strip.count, count);
        for (size_t position = start; position < end; ++position, from += pitch) {
          std::memcpy(to + position * sizeof(Stored), from, sizeof(Stored));
        }
      }
    });
  }
}

}  // namespace gpubatch::io
