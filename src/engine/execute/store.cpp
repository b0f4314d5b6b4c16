#include "engine/execute/store.hpp"

#include "engine/model/intermediate.hpp"

namespace gpubatch::engine {

void read_piece(const io::Source& source, const Piece& piece, std::span<std::byte> to) {
  if (const auto* intermediate = dynamic_cast<const Intermediate*>(&source))
    return intermediate->read_piece(piece, to.data());
  const size_t width = source.shape().columns();
  if (piece.slice.stride != width || piece.slice.columns == width) {
    return for_each_run(piece, source.dtype(),
                        [&](Range elements, size_t offset) { source.read(elements, &to[offset]); });
  }
  for_each_tile(piece, width, source.dtype(), [&](Range rows, Range columns, size_t offset) {
    if (rows.count > 1) return source.read_tile(rows, columns, &to[offset]);
    source.read({rows.first * width + columns.first, columns.count}, &to[offset]);
  });
}

}  // namespace gpubatch::engine
