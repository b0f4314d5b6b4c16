#include "io/array_reader.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <vector>

#include "io/columns.hpp"
#include "io/delimited.hpp"
#include "io/fortran_order.hpp"
#include "io/hdf5.hpp"
#include "io/hex.hpp"

namespace gpubatch::io {
namespace {

static_assert(std::endian::native == std::endian::little);

bool lies_by_columns(const ArrayFile& array) {
  return array.fortran_order && array.stored_shape.columns() > 1;
}

void put_bytes_in_order(const ArrayFile& array, size_t count, std::byte* elements) {
  if (!array.big_endian) return;
  visit(array.dtype, [&]<class Stored>(Stored) {
    constexpr size_t size = sizeof(Stored);
    for (size_t i = 0; i < count; ++i) std::reverse(elements + i * size, elements + (i + 1) * size);
  });
}

void read_stored(const ArrayFile& array, const File& file, Range elements, std::byte* to) {
  if (array.storage == Storage::hex) return read_hex(array, file, elements, to);
  if (array.storage == Storage::hdf5) return read_hdf5(array, elements, to);
  const size_t size = size_of(array.dtype);
  if (lies_by_columns(array)) {
    read_fortran_order(array, file, elements.first, array.stored_shape.columns(), elements.count,
                       to);
  } else {
    file.read(array.offset + elements.first * size, {to, elements.count * size});
  }
  put_bytes_in_order(array, elements.count, to);
}

/// Reads a few rows at a time, from their first picked column to their last.
void read_picked(const ArrayFile& array, const File& file, Range elements, std::byte* to) {
  const size_t size = size_of(array.dtype);
  const size_t stride = array.stored_shape.columns();
  const std::vector<size_t> columns = stored_columns(array);
  const size_t lowest = *std::min_element(columns.begin(), columns.end());
  const size_t span = *std::max_element(columns.begin(), columns.end()) - lowest + 1;
  const size_t first_row = elements.first / columns.size();
  const Split blocks{{first_row, ceil_div(elements.end(), columns.size()) - first_row},
                     ceil_div(256 * kib, stride * size)};
  std::vector<std::byte> stored;
  size_t column = elements.first % columns.size();
  size_t left = elements.count;
  for (size_t i = 0; i < blocks.parts(); ++i) {
    const Range needed{blocks[i].first * stride + lowest, (blocks[i].count - 1) * stride + span};
    stored.resize(needed.count * size);
    read_stored(array, file, needed, stored.data());
    for (size_t row = 0; row < blocks[i].count; ++row, column = 0) {
      for (; column < columns.size() && left > 0; ++column, --left, to += size) {
        std::memcpy(to, &stored[(row * stride + columns[column] - lowest) * size], size);
      }
    }
  }
}

}  // namespace

void read_elements(const ArrayFile& array, const File& file, Range elements, std::byte* to) {
  if (array.storage == Storage::text) return read_delimited(array, file, elements, to);
  (array.picked.empty() ? read_stored : read_picked)(array, file, elements, to);
}

void read_tile(const ArrayFile& array, const File& file, Range rows, Range columns, std::byte* to) {
  const size_t width = array.shape.columns();
  if (lies_by_columns(array) && array.picked.empty()) {
    const size_t count = rows.count * columns.count;
    read_fortran_order(array, file, rows.first * width + columns.first, columns.count, count, to);
    return put_bytes_in_order(array, count, to);
  }
  for (size_t row = rows.first; row < rows.end();
       ++row, to += columns.count * size_of(array.dtype)) {
    read_elements(array, file, {row * width + columns.first, columns.count}, to);
  }
}

}  // namespace gpubatch::io
