#pragma once

#include "io/read/chunk_cache.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {

/// An array cut into boxes, which are numbered in row order.
class ChunkGrid {
 public:
  /// Every chunk has all of `extent`, even where the array ends inside it.
  ChunkGrid(const Shape& shape, std::vector<size_t> extent);
  /// A table whose chunks begin at those rows, the first of them 0, and end where it does.
  ChunkGrid(size_t rows, size_t columns, std::vector<size_t> first_rows, size_t chunk_columns);

  [[nodiscard]] const std::vector<size_t>& axes() const { return axes_; }
  [[nodiscard]] size_t count() const;
  [[nodiscard]] size_t count_along(size_t axis) const;
  /// The chunk along an axis that holds a position.
  [[nodiscard]] size_t index_at(size_t axis, size_t position) const;
  /// What a chunk along an axis spans.
  [[nodiscard]] Range span(size_t axis, size_t index) const;
  /// What a chunk spans on each axis.
  [[nodiscard]] std::vector<Range> box_of(size_t chunk) const;
  [[nodiscard]] ChunkSizes sizes(size_t element_bytes, size_t work_buffers) const;

 private:
  std::vector<size_t> axes_;
  std::vector<size_t> extent_;
  std::vector<size_t> first_rows_;
};

/// Reads an array that can only be decoded a chunk at a time. A format gives `decode`, which fills
/// a chunk in row order.
class ChunkedReader : public Reader, private ChunkCache::Chunks {
 public:
  ChunkedReader(DType dtype, ChunkGrid grid, const ChunkSizes& largest, ChunkCache& cache);

  void read_tile(Range rows, Range columns, std::byte* to) const final;
  [[nodiscard]] const ChunkGrid& grid() const { return grid_; }

 private:
  [[nodiscard]] size_t count() const final { return grid_.count(); }
  [[nodiscard]] size_t bytes_of(size_t chunk) const final;
  void read_box(const std::vector<Range>& box, std::byte* to, size_t row_pitch) const;

  ChunkGrid grid_;
  ChunkCache& cache_;
};

/// Copies a box of elements. Each side gives the bytes between neighbours along each axis.
void copy_box(std::span<const size_t> extent, const std::byte* from,
              std::span<const size_t> from_pitches, std::byte* to,
              std::span<const size_t> to_pitches, size_t element_bytes);

/// Rearranges a chunk whose axes were stored in `order`, the slowest first.
void put_in_row_order(std::span<std::byte> chunk, const std::vector<size_t>& extent,
                      const std::vector<size_t>& order, size_t element_bytes, DecodeBuffers& work);

/// Those of a whole box in row order.
std::vector<size_t> pitches_of(const std::vector<size_t>& extent, size_t element_bytes);

}  // namespace gpubatch::io
