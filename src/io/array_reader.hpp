#pragma once

#include "io/array_file.hpp"

// Both read into row order and this machine's byte order, however the array is stored.
namespace gpubatch::io {

void read_elements(const ArrayFile& array, const File& file, Range elements, std::byte* to);
void read_tile(const ArrayFile& array, const File& file, Range rows, Range columns, std::byte* to);

}  // namespace gpubatch::io
