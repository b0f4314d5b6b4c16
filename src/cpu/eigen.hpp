#pragma once

#include <vector>

#include "core/thread_pool.hpp"

namespace gpubatch::cpu {

struct EigenSystem {
  std::vector<double> values;   ///< all of them, largest first
  std::vector<double> vectors;  ///< of unit length, back to back, in the same order
};

/// Of a symmetric matrix's lower triangle, with the same bits on any number of threads. Only the
/// first `vectors` are worked out.
EigenSystem solve_symmetric(std::vector<double> matrix, size_t order, size_t vectors,
                            ThreadPool& threads);

}  // namespace gpubatch::cpu
