#pragma once

#include <string>
#include <vector>

#include "io/output/output_format.hpp"

namespace gpubatch::io {

/// An output as the rows and columns of CSV or Parquet.
struct TableLayout {
  explicit TableLayout(const Writing& writing);

  size_t rows;
  size_t columns;
  std::string key_heading;  ///< of a first column that names the rows; empty if there is none
  const Axis* numeric_keys = nullptr;  ///< if that column holds numbers
  std::vector<std::string> names;      ///< of the other columns, if they have any

  /// Gives the columns these names, or where one is taken, that name and a number.
  void name_columns(std::vector<std::string> wanted);
};

}  // namespace gpubatch::io
