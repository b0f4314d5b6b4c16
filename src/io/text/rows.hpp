#pragma once

#include "io/text/table.hpp"

namespace gpubatch::io {

/// Counts a table's rows, in parallel, and marks where some begin. A line that may or may
/// not be a row is refused.
void find_rows(const SourceFile& source, TextTable& table);

}  // namespace gpubatch::io
