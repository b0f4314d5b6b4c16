#pragma once

#include "io/format.hpp"

namespace gpubatch::io {

/// Where the table of a text file is, and how it is written.
struct TextTable {
  ArrayFile array;  ///< which has no rows yet
  TextFormat format;
  size_t offset;  ///< of its first row, or of what is passed over before that
  bool is_ours;   ///< its rows are named after columns, which may be called Total
  std::vector<size_t> group_columns;   // Those that the job groups by.
  std::optional<size_t> spelt_column;  // The one whose spellings count.
};

/// Works that out from the start of the file. Throws InputError rather than guess.
TextTable find_table(const SourceFile& source);

}  // namespace gpubatch::io
