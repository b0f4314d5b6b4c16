#pragma once

#include "core/arena.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::gpu {

using detail::reducing_threads;

/// One of the `count` logical threads that share a sum. It takes every count-th term from `index`.
struct Strand {
  size_t index;
  size_t count;
};

struct Add {
  template <class Sum>
  __device__ void operator()(Sum& sum, const Sum& other) const {
    sum = sum + other;
  }
};

template <class Sum, class Accumulate>
__global__ void __launch_bounds__(max_block_size)
    accumulate_kernel(size_t sums, size_t strands, Accumulate accumulate, Sum* out) {
  for (size_t i = thread_number(); i < sums * strands; i += thread_count()) {
    const size_t number = sums == 1 ? 0 : i / strands;
    Sum sum = accumulate(number, Strand{i - number * strands, strands});
    if (blockDim.x % warp_size != 0) {
      out[i] = sum;
    } else {
      detail::reduce_warp(sum, Add{});
      if (i % warp_size == 0) out[i / warp_size] = sum;
    }
  }
}

/// Takes the step that accumulate_kernel cannot when its blocks hold broken warps.
template <class Sum>
__global__ void add_warps_kernel(const Sum* strand_sums, size_t count, Sum* warp_sums) {
  for (size_t i = thread_number(); i < count; i += thread_count()) {
    Sum sum = strand_sums[i];
    detail::reduce_warp(sum, Add{});
    if (i % warp_size == 0) warp_sums[i / warp_size] = sum;
  }
}

template <class Sum, class Store>
__global__ void __launch_bounds__(reducing_threads)
    finish_kernel(const Sum* warp_sums, size_t warps, Store store) {
  Sum sum{};
  const auto sum_at = [&](size_t i) -> auto& { return warp_sums[blockIdx.x * warps + i]; };
  if (detail::reduce_block(sum, blockDim.x, warps, sum_at, Add{})) store(blockIdx.x, sum);
}

/// Many sums at once, in an order that the block size does not change: the terms are dealt to a
/// fixed number of strands, and the strands are added along a fixed tree. `Sum{}` is zero.
template <class Sum>
class Reduction {
 public:
  /// Takes scratch for at most `sums` sums of about `terms` terms.
  Reduction(Arena& scratch, unsigned block_size, size_t sums, size_t terms)
      : strands_(strands_for(sums, terms)),
        warp_sums_(scratch.take<Sum>(sums * strands_ / warp_size)),
        strand_sums_(block_size % warp_size == 0 ? nullptr : scratch.take<Sum>(sums * strands_)) {}

  /// `accumulate(sum_number, strand)` returns a strand's share; `store(sum_number, sum)` gets
  /// each total.
  template <class Accumulate, class Store>
  void run(const Launcher& launcher, size_t sums, Accumulate accumulate, Store store) const {
    const cudaStream_t stream = launcher.stream->get();
    const size_t threads = sums * strands_;
    const bool whole_warps = launcher.block_size % warp_size == 0;
    accumulate_kernel<<<blocks_for(threads, launcher.block_size), launcher.block_size, 0, stream>>>(
        sums, strands_, accumulate, whole_warps ? warp_sums_ : strand_sums_);
    if (!whole_warps) {
      add_warps_kernel<<<blocks_for(threads, reducing_threads), reducing_threads, 0, stream>>>(
          strand_sums_, threads, warp_sums_);
    }
    finish(launcher, sums, store);
    check(cudaGetLastError(), "launch a reduction");
  }

  /// Public only because CUDA allows no device lambda in a private function.
  template <class Store>
  void finish(const Launcher& launcher, size_t sums, Store store) const {
    const size_t warps = strands_ / warp_size;
    const Sum* warp_sums = warp_sums_;
    if (warps == 1) {
      for_each(launcher, sums, [=] __device__(size_t i) { store(i, warp_sums[i]); });
    } else {
      const auto block = std::min<size_t>(round_up(warps, warp_size), reducing_threads);
      finish_kernel<<<static_cast<unsigned>(sums), static_cast<unsigned>(block), 0,
                      launcher.stream->get()>>>(warp_sums, warps, store);
    }
  }

 private:
  static size_t strands_for(size_t sums, size_t terms) {
    constexpr size_t threads_to_fill_a_gpu = size_t{1} << 17;
    constexpr size_t fewest_terms_per_strand = 8;
    const size_t strands = std::min(threads_to_fill_a_gpu / sums, terms / fewest_terms_per_strand);
    return round_up(std::max<size_t>(strands, 1), warp_size);
  }

  size_t strands_;
  Sum* warp_sums_;
  Sum* strand_sums_;
};

}  // namespace gpubatch::gpu
