#pragma once

#include <string>
#include <vector>

#include "core/file.hpp"
#include "core/thread_pool.hpp"
#include "gpubatch/array.hpp"

namespace gpubatch::io {

/// Headings for the formats that can carry them.
struct Labels {
  std::vector<std::string> columns{};
  std::string rows{};                    ///< if set, heads a first column of row numbers
  std::vector<std::string> row_names{};  ///< if set, stand in place of those numbers
};

/// One line per row, each number in the fewest digits that read back to the same value.
void write_csv(const Array& array, const Labels& labels, const File& file, ThreadPool& threads);

}  // namespace gpubatch::io
