#pragma once

#include "algorithms/pca/passes.hpp"
#include "algorithms/pca/solver.hpp"

namespace gpubatch::pca {

struct SolverOptions {
  Method method;
  size_t k;
  size_t width;  ///< of a block: k, and some more that hasten the last of them
  double tolerance;
  size_t most_iterations;

  /// What the iteration holds on rank 0, beside the solver's. That is blocks of vectors, three more
  /// copies of nine of them for a checkpoint, and the shares of the basis's overlaps.
  [[nodiscard]] size_t host_bytes(size_t columns, bool is_saved) const {
    const size_t basis = std::min(4 * width, columns);
    const size_t blocks = 16 + (is_saved && method == Method::iteration ? 27 : is_saved ? 9 : 0);
    return ((blocks * width + 2) * columns +
            std::min<size_t>(columns / 1024 + 4, 36) * basis * basis) *
           sizeof(double);
  }
};

/// Of YᵀY.
struct Eigenpairs {
  std::vector<double> values;
  Matrix vectors;  ///< only on rank 0, as are the values
  double residual = HUGE_VAL;
  size_t iterations = 0;
};

/// Gives every rank rank 0's matrix, with `columns` columns.
Matrix shared(engine::Runner& runner, const std::function<Matrix()>& make, size_t rows,
              size_t columns);

/// `solver` is for the whole matrix, if the method has one. Collective.
Eigenpairs find_eigenpairs(Passes& passes, const SolverOptions& aim, const Solver& solver);

/// The same on rank 0 alone, where YᵀY is at hand as `entry(i, j)`.
Eigenpairs eigenpairs_of(const std::function<double(size_t, size_t)>& entry,
                         const std::vector<double>& means, const SolverOptions& aim,
                         const Solver& solver);

}  // namespace gpubatch::pca
