#pragma once

#include <algorithm>

#include "gpubatch/detail/reduce.cuh"
#include "gpubatch/detail/stored.hpp"

// What every kernel of ours is made from.
namespace gpubatch::detail {

inline constexpr unsigned max_block_size = 1024;

__device__ inline size_t thread_number() { return size_t{blockIdx.x} * blockDim.x + threadIdx.x; }
__device__ inline size_t thread_count() { return size_t{gridDim.x} * blockDim.x; }

/// Enough blocks for `threads`, or as many as a grid can have.
inline unsigned blocks_for(size_t threads, unsigned block_size) {
  return static_cast<unsigned>(std::clamp<size_t>(ceil_div(threads, block_size), 1, INT32_MAX));
}

/// Elements that one thread loads or stores together.
template <class Element, size_t Count = 16 / sizeof(Element)>
struct alignas(sizeof(Element) * Count) Packet {
  static constexpr size_t size = Count;
  Element elements[Count];
};

/// Notes an element that the workload cannot accept. The lowest index wins.
__device__ inline void report_fault(size_t* fault, size_t index) {
  atomicMin(reinterpret_cast<unsigned long long*>(fault), index);
}

/// visit(), for device code.
template <class Function>
__device__ auto visit_on_gpu(DType dtype, const Function& function) {
  GPUBATCH_VISIT(dtype, function);
}

}  // namespace gpubatch::detail
