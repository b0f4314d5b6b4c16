#pragma once

#include "neighbours/gpu/half_rows.cuh"
#include "neighbours/guess.hpp"

namespace gpubatch::neighbours {

/// Gives each of `count` queries a Guess among `k` centres.
struct GuessJob {
  HalfRows queries;
  size_t count;
  HalfRows centres;
  const CentreBound* bounds;  ///< up to the centres' capacity
  size_t k;
  float error;
  Guess* guesses;
};

/// Merges the guesses of the `lanes` neighbouring lanes, a power of two, for all of them.
__device__ inline Guess merge_lanes(Guess guess, unsigned lanes) {
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2) {
    guess.merge({__shfl_xor_sync(~0U, guess.best, distance),
                 __shfl_xor_sync(~0U, guess.second, distance),
                 __shfl_xor_sync(~0U, guess.centre, distance)});
  }
  return guess;
}

// As for the filter.
void guess_on_hopper(const gpu::Launcher& launcher, const GuessJob& job);
void guess_by_blas(const engine::Work& work, const GuessJob& job, std::span<float> products);

}  // namespace gpubatch::neighbours
