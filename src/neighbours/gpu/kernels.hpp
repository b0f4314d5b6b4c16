#pragma once

#include "neighbours/problem.hpp"

namespace gpubatch::neighbours {

/// Up to this k, neighbours are selected on the GPU.
inline constexpr size_t most_selected_on_gpu = 4096;

KernelMaker nearest_kernels(const Problem& problem);

}  // namespace gpubatch::neighbours
