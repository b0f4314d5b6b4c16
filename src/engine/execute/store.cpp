#include "engine/execute/store.hpp"

namespace gpubatch::engine {

void InputReader::read(size_t input, const Piece& piece, std::span<std::byte> to) {
  bytes_read_ += to.size();
  const io::InputArray& array = inputs_.at(input);
  const auto target = [&](size_t position) {
    return to.data() + (position - piece.positions.first) * size_of(array.dtype());
  };
  const auto read_runs = [&](size_t first, size_t end) {
    for_each_run(
        {piece.slice, {first, end - first}}, array.dtype(),
        [&](Range elements, size_t offset) { array.read(elements, target(first) + offset); });
  };

  // The whole rows of a tile go together, since a file in Fortran order holds them by columns.
  const size_t columns = piece.slice.columns;
  const size_t width = array.shape().columns();
  const size_t body = round_up(piece.positions.first, columns);
  const size_t tail = piece.positions.end() / columns * columns;
  if (piece.slice.stride != width || columns == width || body >= tail) {
    return read_runs(piece.positions.first, piece.positions.end());
  }
  read_runs(piece.positions.first, body);
  const size_t corner = piece.slice.index_of(body);
  array.read_tile({corner / width, (tail - body) / columns}, {corner % width, columns},
                  target(body));
  read_runs(tail, piece.positions.end());
}

}  // namespace gpubatch::engine
