#pragma once

#include "algorithms/hamming/kernel.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::hamming {

/// The step's codes and queries on the GPU, in whole words.
struct Words {
  const std::uint64_t* codes;
  const std::uint64_t* queries;
  unsigned per_code;

  [[nodiscard]] __device__ int distance(size_t query, size_t code) const {
    int sum = 0;
    for (unsigned word = 0; word < per_code; ++word) {
      sum += __popcll(queries[query * per_code + word] ^ codes[code * per_code + word]);
    }
    return sum;
  }
};

/// A Scan as its kernels see it. Blocks split the codes along x, and the queries along y.
struct GpuScan : Scan {
  static constexpr unsigned query_padding = 32;

  Words words;
  int* limits;
  Hit* hits;
  unsigned long long* hit_count;  ///< goes past the capacity if the hits do not fit
  size_t capacity;
  size_t block_queries = 0;

  [[nodiscard]] __device__ Range queries_of_block() const {
    return Split{queries, block_queries}[blockIdx.y];
  }

  /// Blocks take many queries each, unless the codes are too few to fill the GPU.
  dim3 choose_grid(size_t block_codes) {
    constexpr size_t blocks_to_fill_a_gpu = 1024;
    const size_t across = ceil_div(rows.count, block_codes);
    const size_t share = ceil_div(queries.count, ceil_div(blocks_to_fill_a_gpu, across));
    block_queries = std::min<size_t>(round_up(share, query_padding), 2048);
    return {static_cast<unsigned>(across),
            static_cast<unsigned>(ceil_div(queries.count, block_queries))};
  }

  /// False once the buffer has overflowed: the scan will be done again, so threads may stop.
  __device__ bool add_hit(size_t query, size_t code, int distance) const {
    if (!in_order(query, code)) return true;
    const size_t slot = atomicAdd(hit_count, 1ULL);
    if (slot >= capacity) return false;
    hits[slot] = {static_cast<std::uint32_t>(query), static_cast<std::uint32_t>(code),
                  static_cast<double>(distance)};
    return true;
  }
};

void scan_by_popcount(const gpu::Launcher& launcher, GpuScan scan);

/// Whether this GPU, running this build, multiplies 1-bit matrices in hardware.
bool has_bit_tensor_cores();
/// `thresholds` is scratch, for the scan's queries rounded up to GpuScan::query_padding.
void scan_by_tensor_cores(const gpu::Launcher& launcher, const GpuScan& scan, int* thresholds);

/// Sets each query's limit to a distance within which the scan has at least `k` codes.
void bound_by_sample(const gpu::Launcher& launcher, const GpuScan& scan, size_t k);
inline constexpr unsigned bins_below_limit = 32;
/// After the scan, lowers each limit as far as `k` of its hits allow, even if others did not fit.
/// `counts` is scratch, of bins_below_limit for each query.
void bound_by_hits(const gpu::Launcher& launcher, const GpuScan& scan, size_t k, unsigned* counts);

}  // namespace gpubatch::hamming
