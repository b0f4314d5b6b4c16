#pragma once

#include "spectrum/solver.hpp"
#include "workloads/pca/passes.hpp"

namespace gpubatch::pca {

/// Where the iteration starts: from the eigenvectors of a whole matrix, which it then only has to
/// check, or from random vectors.
enum class Method { covariance, gram, iteration };

struct SolverOptions {
  Method method;
  size_t k;
  size_t width;  ///< of a block: k, and some more that hasten the last of them
  double tolerance;
  size_t most_iterations;

  /// What the iteration holds on rank 0, beside the solver's.
  [[nodiscard]] size_t host_bytes(size_t columns) const {
    return 16 * width * columns * sizeof(double);
  }
};

/// Of YᵀY.
struct Eigenpairs {
  std::vector<double> values;
  Matrix vectors;  ///< only on rank 0, as are the values
  double residual;
  size_t iterations;
};

/// `solver` is for the whole matrix, if the method has one. Collective.
Eigenpairs find_eigenpairs(Passes& passes, const SolverOptions& aim,
                           const spectrum::Solver& solver);

}  // namespace gpubatch::pca
