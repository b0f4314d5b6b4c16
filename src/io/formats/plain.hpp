#pragma once

#include "io/format.hpp"

namespace gpubatch::io {

/// Where bare numbers lie in a file.
struct PlainLayout {
  size_t offset = 0;
  bool big_endian = false;
  bool fortran_order = false;
  size_t row_pitch = 0;           ///< The bytes from row to row, if there are gaps.
  bool rows_tell_length = false;  ///< True if an int32 length precedes each row.
};

/// An array of `source` that is bare numbers.
ArrayFile plain_array(const SourceFile& source, DType dtype, const Shape& shape,
                      const PlainLayout& layout);

// For an array whose first axis varies fastest.
ChunkSizes fortran_sizes(const ArrayFile& array);
std::unique_ptr<Reader> open_fortran_order(const Opening& opening, const PlainLayout& layout);

}  // namespace gpubatch::io
