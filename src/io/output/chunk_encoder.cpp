#include "io/output/chunk_encoder.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "io/pack.hpp"
#include "io/read/reader.hpp"

namespace gpubatch::io {

GPUBATCH_PACKED(Field, it.dtype)
GPUBATCH_PACKED(Fields, it.list)
GPUBATCH_PACKED(StoredTypes, it.dtype, it.fields, it.may_round)
GPUBATCH_PACKED(OutputChunks, it.lengths, it.chunk)
GPUBATCH_PACKED(ChunkPlan, it.name, it.shape, it.fields, it.stored, it.grid, it.compression,
                it.slab_bytes)

std::string pack_plan(const ChunkPlan& plan) { return pack(plan); }
ChunkPlan unpack_plan(std::string_view bytes) { return unpack<ChunkPlan>(bytes); }

namespace {

/// Where element `index` of a box is in the array around it.
size_t offset_in(const std::vector<size_t>& lengths, const std::vector<Range>& box, size_t index) {
  size_t offset = 0;
  size_t stride = 1;
  for (size_t axis = box.size(); axis-- > 0; stride *= lengths[axis]) {
    offset += (box[axis].first + index % box[axis].count) * stride;
    index /= box[axis].count;
  }
  return offset;
}

std::vector<size_t> sides_of(const std::vector<Range>& box) {
  std::vector<size_t> sides;
  sides.reserve(box.size());
  for (const Range side : box) sides.push_back(side.count);
  return sides;
}

/// How many elements of a box lie back to back in the array around it.
size_t run_length(const std::vector<size_t>& lengths, const std::vector<Range>& box) {
  size_t run = 1;
  for (size_t axis = box.size(); axis-- > 0;) {
    run *= box[axis].count;
    if (box[axis].count != lengths[axis]) break;
  }
  return run;
}

std::vector<Range> box_of_chunk(const OutputChunks& grid, size_t number) {
  std::vector<Range> box;
  for (const size_t place : grid.place_of(number))
    box.push_back(Split{{0, grid.lengths[box.size()]}, grid.chunk[box.size()]}[place]);
  return box;
}

}  // namespace

ChunkEncoder::ChunkEncoder(const ElementFile& elements, const ChunkPlan& plan, ThreadPool& threads)
    : plan_(plan),
      threads_(threads),
      array_({elements, plan.shape, no_labels_, plan.fields}, plan.stored, plan.name, threads),
      variables_(std::max<size_t>(plan.stored.fields.list.size(), 1)),
      cell_bytes_(variables_ * size_of(plan.stored.dtype)),
      slabs_{plan.grid.counts(), plan.grid.counts()} {
  // Many small chunks would take more for their strings than for their elements.
  constexpr size_t least_chunk_bytes = 256;
  size_t room = plan.slab_bytes /
                std::max(plan.grid.chunk_elements() * cell_bytes_, variables_ * least_chunk_bytes);
  for (size_t axis = slabs_.chunk.size(); axis-- > 0; room /= slabs_.chunk[axis])
    slabs_.chunk[axis] = std::max<size_t>(std::min(room, slabs_.lengths[axis]), 1);
}

size_t ChunkEncoder::bytes_for(size_t chunk_bytes, size_t slab_bytes, size_t array_bytes) {
  // The slab, its chunks, which may be padded, and what the threads are compressing.
  return 4 * std::max(chunk_bytes, std::min(slab_bytes, array_bytes));
}

size_t ChunkEncoder::slabs() const { return Shape(slabs_.counts()).elements(); }

void ChunkEncoder::read(const Box& box) {
  const size_t cells = Shape(sides_of(box)).elements();
  const size_t run = run_length(plan_.grid.lengths, box);
  values_.resize(std::max(values_.size(), cells * cell_bytes_));
  const Split blocks{{0, cells}, ceil_div(256 * kib, cell_bytes_)};
  threads_.for_each(blocks.parts(), [&](size_t i, size_t) {
    for (size_t next = blocks[i].first; next < blocks[i].end();) {
      const size_t count = std::min(run - next % run, blocks[i].end() - next);
      array_.read({offset_in(plan_.grid.lengths, box, next) * variables_, count * variables_},
                  &values_[next * cell_bytes_]);
      next += count;
    }
  });
}

/// A chunk at the array's edge is padded with zeros.
std::string ChunkEncoder::cut(const Box& box, size_t chunk) const {
  const OutputChunks& grid = plan_.grid;
  Box in_slab = box_of_chunk(grid, chunk);
  Box in_chunk = in_slab;
  for (size_t axis = 0; axis < box.size(); ++axis) {
    in_slab[axis].first -= box[axis].first;
    in_chunk[axis].first = 0;
  }
  const std::vector<size_t> sides = sides_of(box);
  const size_t cells = Shape(sides_of(in_slab)).elements();
  const size_t run = std::min(run_length(sides, in_slab), run_length(grid.chunk, in_chunk));
  // The runs along the next axis are evenly spaced.
  size_t runs = 1;
  for (size_t axis = box.size(), inner = 1; axis-- > 0 && runs == 1; inner *= in_slab[axis].count) {
    if (inner >= run) runs = in_slab[axis].count;
  }
  const size_t second = runs > 1 ? run : 0;
  const size_t from_pitch = offset_in(sides, in_slab, second) - offset_in(sides, in_slab, 0);
  const size_t to_pitch = offset_in(grid.chunk, in_chunk, second);
  std::string bytes(grid.chunk_elements() * cell_bytes_, '\0');
  auto* to = reinterpret_cast<std::byte*>(bytes.data());
  for (size_t next = 0; next < cells; next += runs * run) {
    copy_runs(&values_[offset_in(sides, in_slab, next) * cell_bytes_], from_pitch * cell_bytes_,
              to + offset_in(grid.chunk, in_chunk, next) * cell_bytes_, to_pitch * cell_bytes_,
              runs, run * cell_bytes_);
  }
  return bytes;
}

Slab ChunkEncoder::encode(size_t slab) {
  const OutputChunks& grid = plan_.grid;
  const Box chunks = box_of_chunk(slabs_, slab);
  Box box;
  for (size_t axis = 0; axis < chunks.size(); ++axis) {
    const size_t first = chunks[axis].first * grid.chunk[axis];
    box.push_back(
        {first, std::min(chunks[axis].count * grid.chunk[axis], grid.lengths[axis] - first)});
  }
  read(box);

  const size_t count = Shape(sides_of(chunks)).elements();
  Slab made{offset_in(slabs_.lengths, chunks, 0), std::vector<std::string>(count * variables_)};
  const size_t pitch = size_of(plan_.stored.dtype);
  threads_.for_each(count, [&](size_t i, size_t) {
    std::string cells = cut(box, made.first_chunk + i);
    if (variables_ == 1) {
      made.chunks[i] = compressed(std::move(cells), pitch, plan_.compression);
      return;
    }
    for (size_t variable = 0; variable < variables_; ++variable) {
      const size_t size = size_of(plan_.stored.fields.list[variable].dtype);
      std::string own(grid.chunk_elements() * size, '\0');
      copy_runs(reinterpret_cast<const std::byte*>(&cells[variable * pitch]), cell_bytes_,
                reinterpret_cast<std::byte*>(own.data()), size, grid.chunk_elements(), size);
      made.chunks[i * variables_ + variable] = compressed(std::move(own), size, plan_.compression);
    }
  });
  return made;
}

}  // namespace gpubatch::io
