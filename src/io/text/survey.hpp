#pragma once

#include <span>

#include "io/format.hpp"
#include "io/text/sample.hpp"

namespace gpubatch::io {

/// The first rows of a file of text, and what they show of its cells.
struct Survey {
  /// Throws InputError rather than guess.
  explicit Survey(const SourceFile& source);

  const File& file;
  TextFormat format;  ///< but for its decimal mark and its rows
  size_t start = 0;   ///< after --skip-rows
  std::vector<SampleRow> rows;
  std::vector<bool> numeric;  ///< of each column

  /// Whether a row is as wide as the table.
  [[nodiscard]] bool fits(const SampleRow& row) const;
  [[nodiscard]] std::vector<std::string_view> cells_of(const SampleRow& row) const;
  /// Whether the first cells of two or more rows go 0, 1, 2 or 1, 2, 3.
  [[nodiscard]] bool are_counted(std::span<const SampleRow> some) const;
  /// A message that begins with the row's file and line.
  [[nodiscard]] std::string about(const SampleRow& row, const std::string& what) const;
  [[noreturn]] void refuse(const SampleRow& row, const std::string& why) const;
  [[noreturn]] void refuse_lone_comma(const SampleRow& row) const;

 private:
  void sample(char delimiter);
  [[nodiscard]] bool commas_are_decimal(const ReadOptions& options) const;
};

}  // namespace gpubatch::io
