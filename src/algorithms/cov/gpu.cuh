#pragma once

#include "algorithms/cov/kernel.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::cov {

/// `merges` has room for one for each column.
void merge_on_gpu(const gpu::Launcher& launcher, size_t columns, ColumnMerge* merges,
                  std::byte* left, const std::byte* right);

/// Whether integer tensor cores can take the problem, which they do exactly.
bool suits_byte_kernel(const Problem& problem);
std::unique_ptr<engine::Kernel> byte_kernel(const Problem& problem,
                                            const engine::KernelSetup& setup);

}  // namespace gpubatch::cov
