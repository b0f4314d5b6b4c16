#pragma once

#include <vector>

#include "core/thread_pool.hpp"

namespace gpubatch::cpu {

struct Tridiagonal {
  std::vector<double> diagonal;
  std::vector<double> beside;
  std::vector<double> factors;  ///< of the reflections
};

/// Reduces the lower triangle of a symmetric matrix in row order, and leaves the reflections in it
/// as LAPACK's dsytrd does with "U". Threads take fixed tiles, so their number changes no bit.
Tridiagonal tridiagonalise(double* matrix, size_t order, ThreadPool& threads);

}  // namespace gpubatch::cpu
