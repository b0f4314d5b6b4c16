#pragma once

#include <string>
#include <string_view>

namespace gpubatch {

enum class CsvCell {
  name,  ///< stays text even if it looks like a number or a date, as 007 and 1-2 do
  value  ///< may be a number
};

/// Text as one cell. A spreadsheet runs a cell that begins like a formula, even in quotes; an
/// apostrophe in front keeps it text.
std::string csv_cell(std::string_view text, CsvCell kind);

/// A name without the apostrophe that csv_cell gave it.
std::string csv_name(std::string cell);

}  // namespace gpubatch
