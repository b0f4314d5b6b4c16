#pragma once

#include <algorithm>

#include "gpu/check.hpp"
#include "gpu/runtime.hpp"
#include "gpubatch/detail/cuda.cuh"

namespace gpubatch::gpu {

using detail::blocks_for, detail::max_block_size, detail::Packet, detail::report_fault,
    detail::thread_count, detail::thread_number, detail::warp_size;

template <class Body>
__global__ void __launch_bounds__(max_block_size) for_each_kernel(size_t count, Body body) {
  for (size_t index = thread_number(); index < count; index += thread_count()) body(index);
}

/// Runs `body(index)` on the GPU for each index below `count`.
template <class Body>
void for_each(const Launcher& launcher, size_t count, Body body) {
  for_each_kernel<<<blocks_for(count, launcher.block_size), launcher.block_size, 0,
                    launcher.stream->get()>>>(count, body);
  check(cudaGetLastError(), "launch a kernel");
}

/// engine::add_into, on the GPU.
template <class Sum>
void add_into(const Launcher& launcher, std::byte* left, const std::byte* right, size_t count) {
  auto* sums = reinterpret_cast<Sum*>(left);
  const auto* others = reinterpret_cast<const Sum*>(right);
  for_each(launcher, count, [=] __device__(size_t i) { sums[i] = sums[i] + others[i]; });
}

}  // namespace gpubatch::gpu
