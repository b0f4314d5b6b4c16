#pragma once

#include "neighbours/gpu/half_rows.cuh"
#include "search/scanner.hpp"

namespace gpubatch::neighbours {

/// The rows that have passed the filter, in a list for each query. A query with more than `room` is
/// overflowed: its count goes on, but its list does not.
struct Candidates {
  unsigned* counts;
  std::uint32_t* rows;
  unsigned stride;
  unsigned room;

  [[nodiscard]] __device__ std::uint32_t* of(size_t query) const { return rows + query * stride; }
};

struct FilterJob {
  search::Scan scan;
  HalfRows queries;
  HalfRows rows;
  const QueryBound* query_bounds;  ///< closed outside the scan, up to the queries' capacity
  float error;
  Candidates candidates;
};

/// Whether the current GPU is of compute capability 9.0.
bool is_hopper();
/// The products never leave the registers. It needs HalfRows::HalfLayout::by_slabs.
void filter_on_hopper(const gpu::Launcher& launcher, const FilterJob& job);

/// On any GPU: cuBLAS fills `products`, and a kernel looks through them.
void filter_by_blas(const engine::Work& work, const FilterJob& job, std::span<float> products);

}  // namespace gpubatch::neighbours
