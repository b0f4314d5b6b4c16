#pragma once

#include "neighbours/space.hpp"
#include "search/scanner.hpp"

namespace gpubatch::neighbours {

using search::Hit, search::Scan;

/// A search whose rows are numbers.
struct Problem : search::Problem {
  Space space{};
  size_t query_fault_offset = 0;  ///< added to the element of a fault in the queries
};

using KernelMaker = std::function<std::unique_ptr<engine::Kernel>(const engine::KernelSetup&)>;

KernelMaker cpu_kernels(const Problem& problem);
KernelMaker gpu_kernels(const Problem& problem);

/// For one pass.
inline KernelMaker kernels_on(engine::Backend backend, const Problem& problem) {
  if constexpr (gpu::compiled_in) {
    if (backend == engine::Backend::gpu) return gpu_kernels(problem);
  }
  return cpu_kernels(problem);
}

}  // namespace gpubatch::neighbours
