#include "io/read/chunked_reader.hpp"

#include <algorithm>
#include <cstring>
#include <numeric>

#include "io/read/codecs.hpp"

namespace gpubatch::io {
namespace {

size_t product_of(std::span<const size_t> lengths) {
  return std::accumulate(lengths.begin(), lengths.end(), size_t{1}, std::multiplies{});
}

Range overlap(Range left, Range right) {
  const size_t first = std::max(left.first, right.first);
  return {first, std::min(left.end(), right.end()) - first};
}

}  // namespace

ChunkGrid::ChunkGrid(const Shape& shape, std::vector<size_t> extent)
    : axes_(shape.axes()), extent_(std::move(extent)) {
  if (axes_.empty()) axes_ = extent_ = {1};
}

ChunkGrid::ChunkGrid(size_t rows, size_t columns, std::vector<size_t> first_rows,
                     size_t chunk_columns)
    : axes_{rows, columns}, extent_{0, chunk_columns}, first_rows_(std::move(first_rows)) {
  first_rows_.push_back(rows);
  for (size_t i = 0; i < count_along(0); ++i) extent_[0] = std::max(extent_[0], span(0, i).count);
}

size_t ChunkGrid::count_along(size_t axis) const {
  if (axis == 0 && !first_rows_.empty()) return first_rows_.size() - 1;
  return ceil_div(axes_[axis], extent_[axis]);
}

size_t ChunkGrid::count() const {
  size_t chunks = 1;
  for (size_t axis = 0; axis < axes_.size(); ++axis) chunks *= count_along(axis);
  return chunks;
}

size_t ChunkGrid::index_at(size_t axis, size_t position) const {
  if (axis > 0 || first_rows_.empty()) return position / extent_[axis];
  return static_cast<size_t>(std::ranges::upper_bound(first_rows_, position) -
                             first_rows_.begin()) -
         1;
}

Range ChunkGrid::span(size_t axis, size_t index) const {
  if (first_rows_.empty()) return {index * extent_[axis], extent_[axis]};
  if (axis == 0) return {first_rows_[index], first_rows_[index + 1] - first_rows_[index]};
  return Split{{0, axes_[axis]}, extent_[axis]}[index];
}

std::vector<Range> ChunkGrid::box_of(size_t chunk) const {
  std::vector<Range> box(axes_.size());
  for (size_t axis = axes_.size(); axis-- > 0; chunk /= count_along(axis)) {
    box[axis] = span(axis, chunk % count_along(axis));
  }
  return box;
}

ChunkSizes ChunkGrid::sizes(size_t element_bytes, size_t work_buffers) const {
  const size_t bytes = product_of(extent_) * element_bytes;
  size_t axis = 0;
  while (axis + 1 < axes_.size() && std::min(extent_[axis], axes_[axis]) == 1) ++axis;
  Uint128 band = bytes;
  while (++axis < axes_.size()) band = std::min<Uint128>(band * count_along(axis), SIZE_MAX);
  return {bytes, work_buffers * largest_encoded(bytes), static_cast<size_t>(band)};
}

ChunkedReader::ChunkedReader(DType dtype, ChunkGrid grid, const ChunkSizes& largest,
                             ChunkCache& cache)
    : Reader(dtype, product_of(std::span(grid.axes()).subspan(1))),
      Chunks(largest),
      grid_(std::move(grid)),
      cache_(cache) {}

size_t ChunkedReader::bytes_of(size_t chunk) const {
  size_t bytes = size_of(dtype());
  for (const Range span : grid_.box_of(chunk)) bytes *= span.count;
  return bytes;
}

/// A range of flattened columns is a few boxes: the largest that begins it, and so on.
void ChunkedReader::read_tile(Range rows, Range columns, std::byte* to) const {
  const std::vector<size_t>& axes = grid_.axes();
  const size_t size = size_of(dtype());
  for (size_t done = 0; done < columns.count && rows.count > 0;) {
    std::vector<Range> box(axes.size(), rows);
    size_t taken = 1;
    bool has_whole_axes = true;
    for (size_t axis = axes.size(), index = columns.first + done; --axis > 0; index /= axes[axis]) {
      const size_t first = index % axes[axis];
      box[axis] = {
          first, has_whole_axes ? std::min(axes[axis] - first, (columns.count - done) / taken) : 1};
      taken *= box[axis].count;
      has_whole_axes &= box[axis].count == axes[axis];
    }
    read_box(box, to + done * size, columns.count * size);
    done += taken;
  }
}

void ChunkedReader::read_box(const std::vector<Range>& box, std::byte* to, size_t row_pitch) const {
  const size_t rank = box.size();
  const size_t size = size_of(dtype());
  std::vector<size_t> numbers{0};
  for (size_t axis = 0; axis < rank; ++axis) {
    const size_t first = grid_.index_at(axis, box[axis].first);
    const size_t last = grid_.index_at(axis, box[axis].end() - 1);
    std::vector<size_t> longer;
    for (const size_t outer : numbers) {
      for (size_t i = first; i <= last; ++i) longer.push_back(outer * grid_.count_along(axis) + i);
    }
    numbers = std::move(longer);
  }

  std::vector<size_t> to_pitches = pitches_of(grid_.axes(), size);
  to_pitches[0] = row_pitch;
  std::vector<size_t> extent(rank);
  std::vector<size_t> from_pitches(rank);
  cache_.use_each(*this, numbers, [&](size_t chunk, const ChunkCache::Fetch& fetch) {
    Range bytes{0, size};
    size_t target = 0;
    size_t pitch = size;
    size_t done = size;
    for (size_t axis = rank; axis-- > 0; chunk /= grid_.count_along(axis)) {
      const Range span = grid_.span(axis, chunk % grid_.count_along(axis));
      const Range part = overlap(span, box[axis]);
      extent[axis] = part.count;
      from_pitches[axis] = pitch;
      bytes = {bytes.first + (part.first - span.first) * pitch,
               bytes.count + (part.count - 1) * pitch};
      target += (part.first - box[axis].first) * to_pitches[axis];
      // What lies past the array's end is done with when the end is.
      done *= part.end() == grid_.axes()[axis] ? span.end() - part.first : part.count;
      pitch *= span.count;
    }
    copy_box(extent, fetch(bytes), from_pitches, to + target, to_pitches, size);
    return done;
  });
}

void copy_box(std::span<const size_t> extent, const std::byte* from,
              std::span<const size_t> from_pitches, std::byte* to,
              std::span<const size_t> to_pitches, size_t element_bytes) {
  size_t run_bytes = element_bytes;
  size_t rank = extent.size();
  const auto joins_run = [&](size_t axis) {
    return extent[axis] == 1 || (from_pitches[axis] == run_bytes && to_pitches[axis] == run_bytes);
  };
  while (rank > 0 && joins_run(rank - 1)) run_bytes *= extent[--rank];
  if (rank == 0) {
    std::memcpy(to, from, run_bytes);
  } else if (rank == 1) {
    copy_runs(from, from_pitches[0], to, to_pitches[0], extent[0], run_bytes);
  } else {
    for (size_t i = 0; i < extent[0]; ++i) {
      copy_box(extent.subspan(1, rank - 1), from + i * from_pitches[0], from_pitches.subspan(1),
               to + i * to_pitches[0], to_pitches.subspan(1), run_bytes);
    }
  }
}

std::vector<size_t> pitches_of(const std::vector<size_t>& extent, size_t element_bytes) {
  std::vector<size_t> pitches(extent.size());
  for (size_t axis = extent.size(); axis-- > 0; element_bytes *= extent[axis])
    pitches[axis] = element_bytes;
  return pitches;
}

void put_in_row_order(std::span<std::byte> chunk, const std::vector<size_t>& extent,
                      const std::vector<size_t>& order, size_t element_bytes, DecodeBuffers& work) {
  if (std::ranges::is_sorted(order)) return;
  const std::span stored = work.buffer(0, chunk.size());
  std::ranges::copy(chunk, stored.begin());
  std::vector<size_t> pitches(extent.size());
  for (size_t i = extent.size(), pitch = element_bytes; i-- > 0; pitch *= extent[order[i]])
    pitches[order[i]] = pitch;
  copy_box(extent, stored.data(), pitches, chunk.data(), pitches_of(extent, element_bytes),
           element_bytes);
}

}  // namespace gpubatch::io
