#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "io/array_file.hpp"

namespace gpubatch::io {

/// Narrows an array that has all its columns to a list such as "0-3,7,height". An empty list
/// keeps them all.
void pick_columns(ArrayFile& array, std::string_view list);
void pick_columns(ArrayFile& array, std::vector<Range> runs);

/// The stored column behind each column of the array.
std::vector<size_t> stored_columns(const ArrayFile& array);

/// "0-3,7", as --columns takes it.
std::string format_columns(const std::vector<size_t>& columns);

}  // namespace gpubatch::io
