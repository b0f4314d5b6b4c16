// The fixed tree along which every GPU reduction merges its threads' states, so that its bits never
// depend on timing. `merge(state, other)` folds in the state of later threads. NVRTC compiles this
// text too, and has no headers.

#ifndef __CUDACC_RTC__
#pragma once

#include <cstring>
#endif

namespace gpubatch::detail {

inline constexpr unsigned warp_size = 32;
/// The most threads that reduce_block takes.
inline constexpr unsigned reducing_threads = 256;

/// The value that the thread `distance` further on in the warp has.
template <class Value>
__device__ Value shuffle_down(Value value, unsigned distance) {
  int words[(sizeof(Value) + sizeof(int) - 1) / sizeof(int)]{};
  memcpy(words, &value, sizeof(value));
  for (int& word : words) word = __shfl_down_sync(~0U, word, distance);
  memcpy(&value, words, sizeof(value));
  return value;
}

/// Gives lane 0 the states of its whole warp. Unrolling pays only where threads have few terms.
template <bool Unrolls = false, class State, class Merge>
__device__ void reduce_warp(State& state, const Merge& merge) {
#pragma unroll(Unrolls ? 5 : 1)
  for (unsigned distance = warp_size / 2; distance > 0; distance /= 2)
    merge(state, shuffle_down(state, distance));
}

/// Merges `count` states, each given by `state_at(i)`, on a block of `threads` in whole warps.
/// `state` starts as the identity. Only on thread 0, where this gives true, is it then the total.
template <bool Unrolls = false, class State, class StateAt, class Merge>
__device__ bool reduce_block(State& state, unsigned threads, size_t count, const StateAt& state_at,
                             const Merge& merge) {
  alignas(State) __shared__ unsigned char storage[sizeof(State) * reducing_threads / warp_size];
  auto* of_warps = reinterpret_cast<State*>(storage);
  for (size_t i = threadIdx.x; i < count; i += threads) merge(state, state_at(i));
  reduce_warp<Unrolls>(state, merge);
  if (threadIdx.x % warp_size == 0) of_warps[threadIdx.x / warp_size] = state;
  __syncthreads();
  if (threadIdx.x != 0) return false;
  for (unsigned warp = 1; warp < threads / warp_size; ++warp) merge(state, of_warps[warp]);
  return true;
}

}  // namespace gpubatch::detail
