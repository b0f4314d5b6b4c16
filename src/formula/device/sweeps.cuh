// The loops of the generated kernels. Only NVRTC compiles this text, after launch.hpp. Each takes a
// struct `S` that gpu/source.cpp writes for one stage.

namespace gpubatch::formula {

struct Half {
  unsigned short bits;
};
struct BFloat16 {
  unsigned short bits;
};
struct Bool {
  unsigned char byte;
};

template <class Integer>
Word widened(Integer element) {
  return static_cast<Word>(element);
}
inline Word widened(double element) { return as<Word>(element); }
inline Word widened(float element) { return widened(static_cast<double>(element)); }
inline Word widened(Bool element) { return element.byte != 0; }
inline Word widened(BFloat16 element) { return widened(as<float>(unsigned{element.bits} << 16U)); }
inline Word widened(Half element) {
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(element.bits));
  return widened(value);
}

template <class Integer>
void narrow_into(Integer& to, Word word) {
  to = static_cast<Integer>(word);
}
inline void narrow_into(double& to, Word word) { to = as<double>(word); }
inline void narrow_into(float& to, Word word) { to = static_cast<float>(as<double>(word)); }
inline void narrow_into(Bool& to, Word word) { to.byte = word != 0; }
// Only values that were bfloat16 are stored as that, so nothing is rounded.
inline void narrow_into(BFloat16& to, Word word) {
  to.bits = static_cast<unsigned short>(as<unsigned>(static_cast<float>(as<double>(word))) >> 16U);
}
inline void narrow_into(Half& to, Word word) {
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(to.bits) : "d"(as<double>(word)));
}

template <class Stored>
Stored* operand(const StageLaunch& in, unsigned number) {
  auto* elements = reinterpret_cast<Stored*>(in.operands[number]);
  __builtin_assume(__isGlobal(elements));
  return elements;
}

inline void fail(const StageLaunch& in, unsigned row, unsigned check) {
  const Word code = fault_code(in.first_row + row, check);
  if (code < *in.fault) atomicMin(in.fault, code);
}

inline unsigned thread_number() { return blockIdx.x * threads_per_block + threadIdx.x; }

template <class Body>
void for_each_element(unsigned count, Body body) {
#pragma unroll 2
  for (unsigned i = thread_number(); i < count; i += gridDim.x * threads_per_block) body(i);
}

template <class S>
void values_of(const StageLaunch& in, unsigned element, Word* values) {
  S::values(in, element & ~1U, element & 1U, values);
}

template <class S>
void write(const StageLaunch& in) {
  for_each_element(in.threads, [&](unsigned i) {
    Word values[2];
    values_of<S>(in, S::has_groups ? in.sorted_rows[i / S::width] * S::width + i % S::width : i,
                 values);
    narrow_into(operand<typename S::Stored>(in, S::place)[S::cell_of(i)], values[0]);
  });
}

/// The elements of each result are dealt out to a fixed number of strands, a few at a time.
template <class S>
void fold(const StageLaunch& in) {
  const unsigned thread = thread_number();
  if (thread >= in.threads) return;
  const unsigned cells = S::is_total ? S::kept : in.rows * S::kept;
  const unsigned length = S::is_total ? in.rows * S::folded : S::folded;
  const unsigned cell = S::by_warps       ? thread / S::strands
                        : S::strands == 1 ? thread
                                          : thread % cells;
  const unsigned strand = S::by_warps ? thread % S::strands : S::strands == 1 ? 0 : thread / cells;
  const unsigned start = S::element_of_cell(cell);
  typename S::States states{};
  const auto add = [&](unsigned first, unsigned i) {
    Word values[2 * S::results];
    // The compiler sees that two neighbours share a block of random bits only if it is told so.
    if (S::is_total && S::kept == 1 && S::run % 2 == 0) {
      S::values(in, first + i / 2 * 2, i % 2, values);
    } else {
      values_of<S>(in, start + S::element_of_position(first + i), values);
    }
    states.add(values);
  };
  unsigned next = strand * S::run;
  for (; next + S::run <= length; next += S::strands * S::run) {
#pragma unroll
    for (unsigned i = 0; i < S::run; ++i) add(next, i);
  }
#pragma unroll 1
  for (unsigned i = 0; S::run > 1 && next + i < length; ++i) add(next, i);

  states.for_each([&]<class State>(State& state, Word place, Word scratch, unsigned check) {
    if (S::by_warps) merge_warp(state);
    if (S::by_warps && strand % threads_per_warp != 0) return;
    const unsigned part = S::by_warps ? strand / threads_per_warp : strand;
    if (S::parts > 1) {
      reinterpret_cast<State*>(in.states + scratch)[part * cells + cell] = state;
    } else if (S::is_total) {
      reinterpret_cast<State*>(in.partial + place)[cell].merge(state);
    } else {
      operand<Word>(in, place)[cell] = state.result();
      if (state.fails()) fail(in, cell / S::kept, check);
    }
  });
}

template <class S>
void fold_groups(const StageLaunch& in) {
  using States = typename S::States;
  const unsigned thread = thread_number();
  if (thread >= in.threads) return;
  const unsigned cell = thread % S::kept;
  fold_window<States>(
      thread / S::kept, in.rows * S::folded, S::groups,
      [&](unsigned position) { return in.sorted_groups[position / S::folded]; },
      [&](States& states, unsigned position) {
        Word values[2 * S::results];
        const unsigned row = in.sorted_rows[position / S::folded];
        values_of<S>(in,
                     S::element_of_cell(cell) +
                         S::element_of_position(row * S::folded + position % S::folded),
                     values);
        states.add(values);
      },
      [&](States states, unsigned group) {
        states.for_each([&]<class State>(State& state, Word place, Word, unsigned) {
          reinterpret_cast<State*>(in.partial + place)[Word{group} * S::kept + cell].merge(state);
        });
      },
      [&](States states) {
        states.for_each([&]<class State>(State& state, Word, Word scratch, unsigned) {
          reinterpret_cast<State*>(in.states + scratch)[thread] = state;
        });
      });
}

/// Counts are whole numbers, so the order in which they arrive changes nothing.
template <class S>
void tally(const StageLaunch& in) {
  constexpr Word all_intervals = Word{S::groups} * S::kept * S::intervals;
  constexpr bool is_shared = all_intervals * S::bins <= 8192;
  __shared__ unsigned block_counts[is_shared ? all_intervals * S::bins : 1];
  Word* extremes = reinterpret_cast<Word*>(in.partial + S::place);
  Word* counts = extremes + 2 * all_intervals;
  for (unsigned i = threadIdx.x; is_shared && i < all_intervals * S::bins; i += threads_per_block)
    block_counts[i] = 0;
  __syncthreads();
  for_each_element(in.threads, [&](unsigned element) {
    const Word group = S::has_groups ? operand<Word>(in, S::row_groups)[element / S::width] : 0;
    if (group >= S::groups) return;
    Word values[2];
    values_of<S>(in, element, values);
    const Word key = values[0];
    const Word first = (group * S::kept + S::cell_of(element)) * S::intervals;
#pragma unroll 8
    for (Word number = first; number < first + S::intervals; ++number) {
      const Word* interval = operand<Word>(in, S::source) + 3 * number;
      const Word low = __ldg(interval);
      if (key < low || key > __ldg(interval + 1)) continue;
      const Word bin = number * S::bins + ((key - low) >> __ldg(interval + 2));
      is_shared ? atomicAdd(block_counts + bin, 1U) : atomicAdd(counts + bin, 1ULL);
      if (key > extremes[2 * number]) atomicMax(extremes + 2 * number, key);
      if (~key > extremes[2 * number + 1]) atomicMax(extremes + 2 * number + 1, ~key);
    }
  });
  __syncthreads();
  for (unsigned i = threadIdx.x; is_shared && i < all_intervals * S::bins; i += threads_per_block) {
    if (block_counts[i] != 0) atomicAdd(counts + i, Word{block_counts[i]});
  }
}

template <class S>
void find_distinct(const StageLaunch& in) {
  Word* set = reinterpret_cast<Word*>(in.partial + S::place);
  for_each_element(in.threads, [&](unsigned element) {
    Word values[2];
    values_of<S>(in, element, values);
    insert_key_atomically(set, S::bins, values[0]);
  });
}

}  // namespace gpubatch::formula
