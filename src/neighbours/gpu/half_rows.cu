#include <cuda_fp16.h>

#include "neighbours/gpu/half_rows.cuh"

namespace gpubatch::neighbours {
namespace {

constexpr unsigned prepare_block_size = 256;

__device__ double sum_over_warp(double value) {
  for (unsigned distance = gpu::warp_size / 2; distance > 0; distance /= 2)
    value += __shfl_xor_sync(~0U, value, distance);
  return value;
}

/// A warp takes a row, and reads it again from the cache for each stage.
template <class Stored>
__global__ void __launch_bounds__(prepare_block_size)
    prepare_kernel(engine::Operand stored, Preparation how, HalfRows rows, size_t* fault) {
  const size_t row = warp_number();
  if (row >= stored.rows) return;
  const auto columns = static_cast<unsigned>(stored.columns);
  const Stored* __restrict__ values = stored.as<Stored>() + row * columns;
  const size_t first = how.fault_offset + stored.first + row * columns;
  const auto value_at = [=](unsigned i) { return static_cast<double>(value_of(values[i])); };

  double to_direction = 1;
  if (how.metric == Metric::cosine) {
    double square = 0;
    bool is_zero = true;
#pragma unroll 8
    for (unsigned i = lane_number(); i < columns; i += gpu::warp_size) {
      const double value = value_at(i);
      square += value * value;
      is_zero &= fabs(value) < smallest_row;
    }
    if (__all_sync(~0U, is_zero)) gpu::report_fault(fault, fault_at(first, Flaw::zero_row));
    to_direction = 1 / sqrt(sum_over_warp(square));
  }
  const auto centred = [=](double value, unsigned i) {
    return value * to_direction - __ldg(how.centre + i);
  };

  double square = 0;
  bool is_sound = true;
#pragma unroll 8
  for (unsigned i = lane_number(); i < columns; i += gpu::warp_size) {
    const double value = value_at(i);
    is_sound &= is_acceptable(value);
    square += centred(value, i) * centred(value, i);
  }
  if (!is_sound) {
    unsigned i = lane_number();
    while (is_acceptable(value_at(i))) i += gpu::warp_size;
    gpu::report_fault(fault, fault_at(first + i, flaw_of(value_at(i))));
  }
  square = sum_over_warp(square);
  if (lane_number() == 0) {
    rows.squares[row] = square;
    rows.bounds[row] = row_bound(how.metric, square);
  }

  const double scale = 1 / norm_of(square);
  const auto unit = [=](unsigned i) {
    return i < columns ? static_cast<float>(centred(value_at(i), i) * scale) : 0;
  };
#pragma unroll 4
  for (unsigned slab = 0; slab < rows.slabs; ++slab) {
    const unsigned column = 2 * lane_number();
    const unsigned i = slab * HalfRows::slab_columns + column;
    *reinterpret_cast<__half2*>(rows.halves + rows.index_of(how.layout, row, slab, column)) =
        __floats2half2_rn(unit(i), unit(i + 1));
  }
}

}  // namespace

void prepare(const engine::Work& work, const engine::Operand& stored, const Preparation& how,
             const HalfRows& rows) {
  visit(stored.dtype, [&]<class Stored>(Stored) {
    prepare_kernel<Stored>
        <<<gpu::blocks_for(stored.rows * gpu::warp_size, prepare_block_size), prepare_block_size, 0,
           work.launcher.stream->get()>>>(stored, how, rows, work.fault);
  });
  gpu::check(cudaGetLastError(), "launch the rounding of rows");
}

}  // namespace gpubatch::neighbours
