#pragma once

#include <vector>

#include "core/thread_pool.hpp"

namespace gpubatch::cpu {

struct EigenSystem {
  std::vector<double> values;   // All the eigenvalues, the largest first.
  std::vector<double> vectors;  // Unit vectors, back to back, in the same order.
};

/// Solves a symmetric matrix from its lower triangle, with the same bits on any number of threads.
/// Only the first `vectors` are worked out.
EigenSystem solve_symmetric(std::vector<double> matrix, size_t order, size_t vectors,
                            ThreadPool& threads);

struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;
  std::vector<double> factors;  // The scalar factor of each reflection.
};

/// Reduces the lower triangle of a symmetric matrix in row order, and leaves the reflections in it
/// as LAPACK's dsytrd does with "U". Threads take fixed tiles, so their number changes no bit.
Tridiagonal tridiagonalise(double* matrix, size_t order, ThreadPool& threads);

}  // namespace gpubatch::cpu
