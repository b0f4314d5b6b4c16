#include "algorithms/hamming/gpu_scan.cuh"

namespace gpubatch::hamming {
namespace {

/// One thread per code, which stays in registers if its length is a constant.
template <unsigned Length>
__global__ void __launch_bounds__(gpu::max_block_size) popcount_kernel(GpuScan scan) {
  const size_t code = scan.rows.first + gpu::thread_number();
  if (code >= scan.rows.end()) return;
  std::uint64_t own[Length > 0 ? Length : 1];
  if constexpr (Length > 0) {
    for (unsigned word = 0; word < Length; ++word)
      own[word] = scan.words.codes[code * Length + word];
  }

  const Range queries = scan.queries_of_block();
  const std::uint64_t* query_words = scan.words.queries + queries.first * Length;
  const int* limits = scan.limits + queries.first;
#pragma unroll 4
  for (unsigned i = 0; i < static_cast<unsigned>(queries.count); ++i) {
    int distance = 0;
    if constexpr (Length > 0) {
      for (unsigned word = 0; word < Length; ++word)
        distance += __popcll(own[word] ^ __ldg(&query_words[i * Length + word]));
    } else {
      distance = scan.words.distance(queries.first + i, code);
    }
    if (distance <= __ldg(&limits[i]) && !scan.add_hit(queries.first + i, code, distance)) return;
  }
}

}  // namespace

void scan_by_popcount(const gpu::Launcher& launcher, GpuScan scan) {
  auto* kernel = popcount_kernel<0>;
  if (scan.words.per_code == 1) kernel = popcount_kernel<1>;
  if (scan.words.per_code == 2) kernel = popcount_kernel<2>;
  if (scan.words.per_code == 4) kernel = popcount_kernel<4>;
  const dim3 grid = scan.choose_grid(launcher.block_size);
  kernel<<<grid, launcher.block_size, 0, launcher.stream->get()>>>(scan);
  gpu::check(cudaGetLastError(), "launch the popcount scan");
}

}  // namespace gpubatch::hamming
