#include <algorithm>
#include <cstring>
#include <utility>

#include "io/formats/plain.hpp"
#include "io/read/chunked_reader.hpp"

namespace gpubatch::io {
namespace {

/// What is read before it is turned into rows, which stays in a core's own cache.
constexpr size_t strip_bytes = 128 * kib;

/// The fewest columns that are turned into rows at once: a cache line of each row.
size_t strip_columns(DType dtype) { return 64 / size_of(dtype); }

/// Long enough that reading a column costs more than the call, while a band stays near 32 MiB.
size_t chunk_rows(const ArrayFile& array) {
  const size_t column_bytes =
      std::clamp(32 * mib / array.stored_shape.columns(), 4 * kib, 32 * kib);
  // No power of two, or a strip's columns would fight over a few sets of the cache.
  return std::min((column_bytes / 128 * 128 + 64) / size_of(array.stored_dtype),
                  array.stored_shape.rows());
}

ChunkGrid fortran_grid(const ArrayFile& array) {
  const Shape& shape = array.stored_shape;
  const size_t rows = chunk_rows(array);
  // From this size on, a buffer gets huge pages.
  const size_t columns = round_up(ceil_div(4 * mib, rows * size_of(array.stored_dtype)),
                                  strip_columns(array.stored_dtype));
  return {Shape({shape.rows(), shape.columns()}), {rows, std::min(columns, shape.columns())}};
}

template <class Word>
struct Lanes {
  using Vector [[gnu::vector_size(16)]] = Word;
  Vector words;
};

/// Weaves the first half of the rows into the second, until each has become a column. In this form
/// the compiler does it within its registers.
template <class Word, size_t... Lane>
void transpose_square(std::array<Lanes<Word>, sizeof...(Lane)>& square,
                      std::index_sequence<Lane...>) {
  using Vector = typename Lanes<Word>::Vector;
  constexpr size_t half = sizeof...(Lane) / 2;
  for (size_t woven = 1; woven <= half; woven *= 2) {
    const auto old = square;
    for (size_t i = 0; i < half; ++i) {
      square[2 * i].words = Vector{old[i + Lane % 2 * half].words[Lane / 2]...};
      square[2 * i + 1].words = Vector{old[i + Lane % 2 * half].words[half + Lane / 2]...};
    }
  }
}

/// Turns `columns` runs, `pitch` elements apart, into the rows of `to`.
template <class Word>
void transpose(const std::byte* from, size_t pitch, size_t rows, size_t columns, std::byte* to,
               size_t to_pitch) {
  constexpr size_t side = 16 / sizeof(Word);
  const auto* runs = reinterpret_cast<const Word*>(from);
  auto* target = reinterpret_cast<Word*>(to);
  const size_t whole_rows = rows / side * side;
  const size_t whole_columns = columns / side * side;
  for (size_t row = 0; row < whole_rows; row += side) {
    // The processor does not foresee writes to rows so far apart, and would wait for each.
    constexpr size_t rows_ahead = 24;
    for (size_t next = row + rows_ahead; next < std::min(row + rows_ahead + side, rows); ++next) {
      for (size_t column = 0; column < columns; column += 64 / sizeof(Word))
        __builtin_prefetch(target + next * to_pitch + column, 1);
    }
    for (size_t column = 0; column < whole_columns; column += side) {
      std::array<Lanes<Word>, side> square;
      for (size_t i = 0; i < side; ++i)
        std::memcpy(&square[i], runs + (column + i) * pitch + row, 16);
      transpose_square(square, std::make_index_sequence<side>{});
      for (size_t i = 0; i < side; ++i)
        std::memcpy(target + (row + i) * to_pitch + column, &square[i], 16);
    }
  }
  for (size_t row = 0; row < rows; ++row) {
    for (size_t column = row < whole_rows ? whole_columns : 0; column < columns; ++column) {
      target[row * to_pitch + column] = runs[column * pitch + row];
    }
  }
}

class FortranReader final : public ChunkedReader {
 public:
  FortranReader(const Opening& opening, const PlainLayout& layout)
      : ChunkedReader(opening.array.stored_dtype, fortran_grid(opening.array), opening.array.chunks,
                      opening.cache),
        file_(opening.file),
        layout_(layout),
        shape_(opening.array.stored_shape) {}

 private:
  /// Where a column comes in the file, given where it comes in row order.
  [[nodiscard]] size_t stored_column(size_t column) const {
    size_t stored = 0;
    for (size_t axis = shape_.axes().size(); --axis > 0; column /= shape_.axes()[axis]) {
      stored = stored * shape_.axes()[axis] + column % shape_.axes()[axis];
    }
    return stored;
  }

  void decode(size_t chunk, std::span<std::byte> to, DecodeBuffers& work) const override {
    const std::vector<Range> box = grid().box_of(chunk);
    const size_t size = size_of(dtype());
    const size_t rows = std::min(box[0].end(), shape_.rows()) - box[0].first;
    const Range columns{box[1].first, std::min(box[1].end(), width()) - box[1].first};
    // Whole columns of a table lie side by side, so one read takes them all.
    const bool in_one_read = rows == shape_.rows() && shape_.axes().size() == 2;
    const Split strips{columns,
                       round_up(ceil_div(strip_bytes, rows * size), strip_columns(dtype()))};
    for (size_t i = 0; i < strips.parts(); ++i) {
      const Range strip = strips[i];
      const std::span runs = work.buffer(0, strip.count * rows * size);
      const Split reads{{0, runs.size()}, in_one_read ? runs.size() : rows * size};
      for (size_t j = 0; j < reads.parts(); ++j) {
        const size_t top = stored_column(strip.first + j) * shape_.rows() + box[0].first;
        file_->read(layout_.offset + top * size, runs.subspan(reads[j].first, reads[j].count));
      }
      if (layout_.big_endian) swap_bytes(runs.data(), strip.count * rows, size);
      const auto turn = size == 1   ? transpose<std::uint8_t>
                        : size == 2 ? transpose<std::uint16_t>
                        : size == 4 ? transpose<std::uint32_t>
                                    : transpose<std::uint64_t>;
      turn(runs.data(), rows, rows, strip.count, &to[(strip.first - columns.first) * size],
           box[1].count);
    }
  }

  std::shared_ptr<const File> file_;
  PlainLayout layout_;
  Shape shape_;
};

}  // namespace

ChunkSizes fortran_sizes(const ArrayFile& array) {
  const size_t size = size_of(array.stored_dtype);
  ChunkSizes sizes = fortran_grid(array).sizes(size, 0);
  sizes.work_bytes = strip_bytes + strip_columns(array.stored_dtype) * chunk_rows(array) * size;
  return sizes;
}

std::unique_ptr<Reader> open_fortran_order(const Opening& opening, const PlainLayout& layout) {
  return std::make_unique<FortranReader>(opening, layout);
}

}  // namespace gpubatch::io
