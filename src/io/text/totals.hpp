#pragma once

#include <optional>
#include <string_view>

#include "core/file.hpp"
#include "io/text/dialect.hpp"

// Rows that sum up other rows, and would count those twice.

namespace gpubatch::io {

/// Whether a row is labelled Total, Mean or the like.
bool is_labelled_total(std::string_view row, const TextFormat& format);

/// The offset of the last of a table's `rows`, if its words or its numbers show it to be a total.
std::optional<size_t> total_in_last_row(const File& file, const TextFormat& format, size_t rows);

}  // namespace gpubatch::io
