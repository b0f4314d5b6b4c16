// What a generated kernel is given. NVRTC compiles this text too, after arithmetic.hpp.

#ifndef __CUDACC_RTC__
#pragma once

#include "formula/device/arithmetic.hpp"
#ifdef __CUDACC__
#include "gpubatch/detail/reduce.cuh"
#endif
#endif

namespace gpubatch::formula {

constexpr unsigned threads_per_block = 256;
constexpr unsigned threads_per_warp = 32;
/// How many rows, in the order of their groups, one thread of a grouped fold takes.
constexpr unsigned group_window = 8;

struct StageLaunch {
  int64_t first_row = 0;
  unsigned rows = 0;
  unsigned threads = 0;  ///< that have work
  Word* fault = nullptr;
  char* partial = nullptr;
  char* states = nullptr;                   ///< scratch
  const unsigned* sorted_rows = nullptr;    ///< by their groups
  const unsigned* sorted_groups = nullptr;  ///< of those rows
  Word operands[400] = {};  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array
};

#ifdef __CUDACC__
/// Walks a window of positions that are sorted by group. Each group's first run goes to its cell,
/// which no other thread then writes. A run that began in an earlier window is carried over.
template <class States, class GroupAt, class Add, class Deliver, class Carry>
__device__ void fold_window(unsigned window, unsigned positions, unsigned groups, GroupAt group_at,
                            Add add, Deliver deliver, Carry carry) {
  unsigned next = window * group_window;
  const unsigned end = positions - next < group_window ? positions : next + group_window;
  const bool continues = next > 0 && group_at(next - 1) == group_at(next);
  if (!continues) carry(States{});
  for (bool is_carried = continues; next < end; is_carried = false) {
    const unsigned group = group_at(next);
    States states{};
    for (; next < end && group_at(next) == group; ++next) {
      if (group < groups) add(states, next);
    }
    if (is_carried) {
      carry(states);
    } else if (group < groups) {
      deliver(states, group);
    }
  }
}

/// As insert_key(), for many threads at once.
__device__ inline void insert_key_atomically(Word* set, Word slots, Word key) {
  Word* flags = set + slots;
  if (key == 0 && flags[1] == 0) atomicMax(flags + 1, 1ULL);
  if (key == 0 || flags[0] != 0) return;
  const Word first = first_slot(key, slots);
  for (Word probe = 0; probe < longest_probe; ++probe) {
    Word* slot = set + ((first + probe) & (slots - 1));
    const Word held = *slot;
    const Word seen = held != 0 ? held : atomicCAS(slot, 0ULL, key);
    if (seen == 0 || seen == key) return;
  }
  atomicMax(flags, 1ULL);
}

struct Merge {
  template <class State>
  __device__ void operator()(State& state, const State& other) const {
    state.merge(other);
  }
};

/// Lane 0 gets the states of its whole warp.
template <class State>
__device__ void merge_warp(State& state) {
  detail::reduce_warp<true>(state, Merge{});
}
#endif

}  // namespace gpubatch::formula
