#pragma once

#include <string>
#include <vector>

#include "core/file.hpp"
#include "io/text/dialect.hpp"

namespace gpubatch::io {

enum class CellKind : char { empty, missing, number, text };

struct SampleRow {
  Range bytes;  ///< where it is in the file
  std::string text;
  std::vector<CellKind> kinds{};  ///< of its cells; either decimal mark makes a number
  bool comment = false;
  bool after_gap = false;  ///< follows an empty row

  [[nodiscard]] size_t count(CellKind kind) const;
  /// Its cells, less the empty ones at the end.
  [[nodiscard]] size_t used_cells() const;
};

/// The first records from `offset`, empty ones left out: enough to tell how the file is written.
std::vector<SampleRow> sample_rows(const File& file, const TextFormat& format, size_t offset);

/// The delimiter under which most of the digits near `offset` fall into numbers.
char detect_delimiter(const File& file, const TextFormat& format, size_t offset);

}  // namespace gpubatch::io
