#pragma once

#include <memory>

#include "io/read/reader.hpp"

namespace gpubatch::io {

/// Positions as runs of neighbours.
std::vector<Range> runs_of(const std::vector<size_t>& positions);
std::vector<size_t> positions_in(const std::vector<Range>& runs);

/// Gives these runs of another reader's columns, in their order. No runs stand for all.
std::unique_ptr<Reader> picking_columns(std::unique_ptr<Reader> reader, std::vector<Range> runs);
/// The same for its rows, which are taken to be `width` elements long.
std::unique_ptr<Reader> picking_rows(std::unique_ptr<Reader> reader, size_t width,
                                     std::vector<size_t> rows);
/// Gives these runs of another reader's rows, in their order. No runs stand for all.
std::unique_ptr<Reader> picking_row_runs(std::unique_ptr<Reader> reader, std::vector<Range> runs);

}  // namespace gpubatch::io
