#include "gpu/blas.hpp"
#include "neighbours/gpu/guess.cuh"

namespace gpubatch::neighbours {
namespace {

constexpr unsigned guess_block_size = 256;

/// A warp takes a query's products.
__global__ void __launch_bounds__(guess_block_size)
    improve_kernel(GuessJob job, Range queries, Range centres, const float* products,
                   size_t width) {
  if (warp_number() >= queries.count) return;
  const size_t query = queries.first + warp_number();
  const float inverse_norm = job.queries.bounds[query].inverse_norm;
  Guess guess = centres.first > 0 && lane_number() == 0 ? job.guesses[query] : Guess{};
#pragma unroll 4
  for (size_t i = lane_number(); i < centres.count; i += gpu::warp_size) {
    const size_t centre = centres.first + i;
    guess.merge(
        {score(products[warp_number() * width + i], inverse_norm, job.bounds[centre], job.error),
         -HUGE_VALF, static_cast<std::uint32_t>(centre)});
  }
  guess = merge_lanes(guess, gpu::warp_size);
  if (lane_number() == 0) job.guesses[query] = guess;
}

}  // namespace

void guess_by_blas(const engine::Work& work, const GuessJob& job, std::span<float> products) {
  const size_t depth = size_t{job.centres.slabs} * HalfRows::slab_columns;
  const Split across{{0, job.k}, std::min<size_t>(round_up(job.k, 8), 2048)};
  const Split down{{0, job.count}, products.size() / across.part_size};
  for (size_t i = 0; i < down.parts() * across.parts(); ++i) {
    const Range queries = down[i / across.parts()];
    const Range centres = across[i % across.parts()];
    const size_t width = round_up(centres.count, 8);
    gpu::product_of_rows(work.cublas(), DType::float16, job.queries.halves + queries.first * depth,
                         queries.count, job.centres.halves + centres.first * depth, width, depth,
                         products.data(), width);
    improve_kernel<<<gpu::blocks_for(queries.count * gpu::warp_size, guess_block_size),
                     guess_block_size, 0, work.launcher.stream->get()>>>(job, queries, centres,
                                                                         products.data(), width);
    gpu::check(cudaGetLastError(), "launch the guess of centres");
  }
}

}  // namespace gpubatch::neighbours
