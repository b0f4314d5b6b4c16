#pragma once

#include "spectrum/solver.hpp"
#include "workloads/cov/matrix.hpp"

namespace gpubatch::cov {

struct Components {
  std::vector<double> eigenvalues;  ///< all of them, largest first
  std::vector<double> vectors;      ///< columns × count; each has its largest entry positive
};

Components principal_components(const spectrum::Solver& solver, const Matrix& matrix,
                                size_t columns, size_t count);

}  // namespace gpubatch::cov
