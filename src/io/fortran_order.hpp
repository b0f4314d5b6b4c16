#pragma once

#include "io/array_file.hpp"

namespace gpubatch::io {

/// Reads `count` elements of an array whose first axis varies fastest, into row order: `width` of
/// them from element `first` on, then as many from one row further down, and so on. It takes one
/// read for each of those `width` columns.
void read_fortran_order(const ArrayFile& array, const File& file, size_t first, size_t width,
                        size_t count, std::byte* to);

}  // namespace gpubatch::io
