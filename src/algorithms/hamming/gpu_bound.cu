// Limits for -k that the GPU finds by itself. The host would take far more hits to learn them.

#include "algorithms/hamming/gpu_scan.cuh"

namespace gpubatch::hamming {
namespace {

/// Of distances, such that 1025 bins take in all of them.
__device__ unsigned bin_width_of(const Words& words) { return (words.per_code + 15) / 16; }

/// A block for each query.
__global__ void __launch_bounds__(gpu::max_block_size)
    sample_kernel(Words words, size_t codes, size_t k, int* limits) {
  constexpr unsigned bins = 1025;
  __shared__ unsigned counts[bins];
  const unsigned bin_width = bin_width_of(words);
  for (unsigned bin = threadIdx.x; bin < bins; bin += blockDim.x) counts[bin] = 0;
  __syncthreads();
  for (size_t code = threadIdx.x; code < codes; code += blockDim.x) {
    atomicAdd(&counts[words.distance(blockIdx.x, code) / bin_width], 1U);
  }
  __syncthreads();
  if (threadIdx.x != 0) return;
  unsigned bin = 0;
  for (size_t within = 0; within < k; ++bin) within += counts[bin];
  limits[blockIdx.x] = static_cast<int>(bin * bin_width - 1);
}

}  // namespace

void bound_by_sample(const gpu::Launcher& launcher, const GpuScan& scan, size_t k) {
  sample_kernel<<<static_cast<unsigned>(scan.queries.count), launcher.block_size, 0,
                  launcher.stream->get()>>>(scan.words, scan.rows.count, k, scan.limits);
  gpu::check(cudaGetLastError(), "launch the bound on neighbours");
}

void bound_by_hits(const gpu::Launcher& launcher, const GpuScan& scan, size_t k, unsigned* counts) {
  launcher.stream->fill(counts, 0, scan.queries.count * bins_below_limit * sizeof(unsigned));
  gpu::for_each(launcher, scan.capacity, [=] __device__(size_t i) {
    if (i >= *scan.hit_count) return;
    const Hit hit = scan.hits[i];
    const auto below =
        static_cast<unsigned>(scan.limits[hit.query] - static_cast<int>(hit.distance));
    const unsigned bin = min(below / bin_width_of(scan.words), bins_below_limit - 1);
    atomicAdd(&counts[size_t{hit.query} * bins_below_limit + bin], 1U);
  });
  gpu::for_each(launcher, scan.queries.count, [=] __device__(size_t query) {
    const unsigned* own = counts + query * bins_below_limit;
    unsigned bin = bins_below_limit - 1;
    for (size_t within = own[bin]; within < k && bin > 0;) within += own[--bin];
    scan.limits[query] -= static_cast<int>(bin * bin_width_of(scan.words));
  });
}

}  // namespace gpubatch::hamming
