#pragma once

#include "gpu/runtime.hpp"

namespace gpubatch::gpu {

/// Loads cuSOLVER ahead of its first use.
void preload_solver() noexcept;

/// Solves a symmetric matrix from its lower triangle in row order, by cuSOLVER. The rows become the
/// eigenvectors, and `values` the eigenvalues, the smallest first. Both are on the GPU.
void solve_symmetric(const Stream& stream, double* matrix, size_t order, double* values);

}  // namespace gpubatch::gpu
