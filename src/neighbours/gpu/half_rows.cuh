#pragma once

#include "gpu/for_each.cuh"
#include "neighbours/bound.hpp"
#include "neighbours/space.hpp"

namespace gpubatch::neighbours {

/// Rows as a GPU's filter takes them: centred, of unit length, in float16, and padded with zeros to
/// whole slabs of columns.
struct HalfRows {
  static constexpr unsigned slab_columns = 64;
  static constexpr unsigned slab_bytes = 2 * slab_columns;

  /// A kernel may read a whole tile past the last row, and must ignore what it finds.
  static size_t capacity_for(size_t rows) { return round_up(rows, 8) + 256; }

  /// Hopper's tensor cores take slab after slab, each with the 16-byte units of a row permuted by
  /// its number. Stored so, any tile is one plain copy to shared memory.
  enum class HalfLayout { by_rows, by_slabs };

  HalfRows(Arena& scratch, size_t columns, size_t most_rows)
      : slabs(static_cast<unsigned>(ceil_div(columns, slab_columns))),
        capacity(capacity_for(most_rows)),
        halves(scratch.take<std::uint16_t>(capacity * slabs * slab_columns)),
        squares(scratch.take<double>(capacity)),
        bounds(scratch.take<RowBound>(capacity)) {}

  /// Where the even `column` of that slab of that row is.
  [[nodiscard]] __device__ size_t index_of(HalfLayout layout, size_t row, unsigned slab,
                                           unsigned column) const {
    if (layout == HalfLayout::by_rows) return (row * slabs + slab) * slab_columns + column;
    return (slab * capacity + row) * slab_columns + (column ^ (row % 8 * 8));
  }

  unsigned slabs;
  size_t capacity;
  std::uint16_t* halves;
  double* squares;
  RowBound* bounds;
};

struct Preparation {
  Metric metric;
  HalfRows::HalfLayout layout;
  const double* centre;
  size_t fault_offset;
};

/// Fills `rows` from `stored`. It also checks them, and lowers Work::fault for any that it refuses.
void prepare(const engine::Work& work, const engine::Operand& stored, const Preparation& how,
             const HalfRows& rows);

__device__ inline unsigned lane_number() { return threadIdx.x % gpu::warp_size; }
__device__ inline size_t warp_number() { return gpu::thread_number() / gpu::warp_size; }

}  // namespace gpubatch::neighbours
