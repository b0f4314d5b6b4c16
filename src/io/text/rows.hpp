#pragma once

#include "io/text/table.hpp"

namespace gpubatch::io {

/// Counts a table's rows, in parallel, and marks where some begin. Lines that it is unsure of get a
/// warning; a last row of totals is refused.
void find_rows(const Source& source, TextTable& table);

}  // namespace gpubatch::io
