#pragma once

#include <algorithm>
#include <span>

#include "engine/model/job.hpp"
#include "engine/model/pass.hpp"

namespace gpubatch::engine {

/// Calls `transfer(elements, byte_offset)` for each part of the piece that is whole in the array.
template <class Transfer>
void for_each_run(const Piece& piece, DType dtype, const Transfer& transfer) {
  const Slice& slice = piece.slice;
  if (piece.positions.count == 0) return;
  const size_t run_length = slice.stride == slice.columns ? slice.size() : slice.columns;
  for (size_t position = piece.positions.first; position < piece.positions.end();) {
    const size_t count =
        std::min(run_length - position % run_length, piece.positions.end() - position);
    transfer(Range{slice.index_of(position), count},
             (position - piece.positions.first) * size_of(dtype));
    position += count;
  }
}

/// Calls `transfer(rows, columns, byte_offset)` for tiles that make up the piece, in an array whose
/// rows have `width` elements. Whole rows of a slice go together, since a file in Fortran order
/// holds them by columns.
template <class Transfer>
void for_each_tile(const Piece& piece, size_t width, DType dtype, const Transfer& transfer) {
  const Slice& slice = piece.slice;
  const size_t size = size_of(dtype);
  if (slice.stride == width && slice.first % width + slice.columns <= width) {
    return io::for_each_tile(
        piece.positions, slice.columns, [&](Range rows, Range columns, size_t before) {
          transfer(Range{slice.first / width + rows.first, rows.count},
                   Range{slice.first % width + columns.first, columns.count}, before * size);
        });
  }
  for_each_run(piece, dtype, [&](Range elements, size_t offset) {
    io::for_each_tile(elements, width, [&](Range rows, Range columns, size_t before) {
      transfer(rows, columns, offset + before * size);
    });
  });
}

void read_piece(const io::Source& source, const Piece& piece, std::span<std::byte> to);

/// Where a rank's lanes get their inputs and leave their outputs, from any thread.
class Store {
 public:
  virtual ~Store() = default;

  /// `input` counts among the sources of the pass.
  virtual void read(size_t input, const Piece& piece, std::span<std::byte> to) = 0;
  /// `array` counts among those of the pass.
  virtual void write(size_t array, const Piece& piece, std::span<const std::byte> from) = 0;
  virtual void append(std::span<const io::Match> matches) = 0;
  /// Of matches that a rank keeps itself, for a store that limits their number.
  virtual void count_matches(size_t /*matches*/) {}
};

}  // namespace gpubatch::engine
