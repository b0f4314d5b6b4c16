#pragma once

#include <span>

#include "formula/cell_keys.hpp"
#include "formula/device/launch.hpp"
#include "gpu/check.hpp"
#include "gpu/runtime.hpp"

namespace gpubatch::formula {

/// A team of threads for each cell, which finds its key bit by bit.
template <unsigned Team, class Cells>
__global__ void select_in_cells(Cells all, size_t cells, Quantile quantile, size_t number) {
  const size_t cell = (size_t{blockIdx.x} * threads_per_block + threadIdx.x) / Team;
  if (cell >= cells) return;
  const auto* keys = all[cell].keys;
  const size_t length = all[cell].length;
  const auto over_team = [&]<class State>(State state, auto word_of) {
    for (size_t i = threadIdx.x % Team; i < length; i += Team) state.add(word_of(keys[i]), 0);
    if (Team == 1) return state.result();
    merge_warp(state);
    if (Team == threads_per_warp) return __shfl_sync(~0U, state.result(), 0);
    __shared__ Word warp_results[threads_per_block / threads_per_warp];
    __syncthreads();
    if (threadIdx.x % threads_per_warp == 0)
      warp_results[threadIdx.x / threads_per_warp] = state.result();
    __syncthreads();
    State team{};
    for (const Word word : warp_results) team.add(word, 0);
    return team.result();
  };
  const auto count_below = [&](Word bound) {
    return over_team(Count{}, [=](Word key) -> Word { return key - 1 < bound - 1; });
  };
  const Word count = over_team(Count{}, [](Word key) -> Word { return key != 0; });
  Word lower = 0;
  for (Word bit = quantile.of_singles ? 1ULL << 31U : top_bit; bit != 0 && count > 0; bit >>= 1U) {
    if (count_below(lower | bit) <= quantile.lower_rank(count)) lower |= bit;
  }
  const bool repeats = count == 0 || count_below(lower + 1) > quantile.upper_rank(count);
  const Word upper =
      repeats ? lower : ~over_team(Max{}, [=](Word key) { return key > lower ? ~key : 0; });
  if (threadIdx.x % Team == 0)
    all.deliver(cell, number, quantile.between(lower, upper, count), count < length);
}

/// Finds the quantiles of so many cells of any lengths. Their `usual` length sets the teams.
template <class Cells>
void select_on_gpu(const Cells& all, size_t cells, size_t usual,
                   std::span<const Quantile> quantiles, const gpu::Stream& stream) {
  const size_t team = usual <= 16 ? 1 : usual <= 4096 ? threads_per_warp : threads_per_block;
  const auto kernel = team == 1                  ? select_in_cells<1, Cells>
                      : team == threads_per_warp ? select_in_cells<threads_per_warp, Cells>
                                                 : select_in_cells<threads_per_block, Cells>;
  const auto blocks = narrow<unsigned>(ceil_div(cells * team, threads_per_block));
  for (size_t number = 0; number < quantiles.size(); ++number)
    kernel<<<blocks, threads_per_block, 0, stream.get()>>>(all, cells, quantiles[number], number);
  gpu::check(cudaGetLastError(), "launch a kernel");
}

}  // namespace gpubatch::formula
