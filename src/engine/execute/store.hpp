#pragma once

#include <algorithm>
#include <atomic>
#include <span>

#include "engine/model/job.hpp"

namespace gpubatch::engine {

/// Part of a slice, by its positions in the slice's buffer.
struct Piece {
  Slice slice;
  Range positions;
};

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

/// Where a rank's lanes get their inputs and leave their outputs, from any thread.
class Store {
 public:
  virtual ~Store() = default;

  virtual void read(size_t input, const Piece& piece, std::span<std::byte> to) = 0;
  /// `array` counts among those of the pass.
  virtual void write(size_t array, const Piece& piece, std::span<const std::byte> from) = 0;
  virtual void append(std::span<const io::Match> matches) = 0;
  /// Of matches that a rank keeps itself, for a store that limits their number.
  virtual void count_matches(size_t /*matches*/) {}
};

/// Reads pieces of the inputs from their files, from any thread.
class InputReader {
 public:
  explicit InputReader(const Inputs& inputs) : inputs_(inputs) {}

  void read(size_t input, const Piece& piece, std::span<std::byte> to);
  [[nodiscard]] size_t bytes_read() const { return bytes_read_; }

 private:
  const Inputs& inputs_;
  std::atomic<size_t> bytes_read_ = 0;
};

}  // namespace gpubatch::engine
