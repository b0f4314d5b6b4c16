#pragma once

#include <memory>

#include "algorithms/pca/matrix.hpp"
#include "algorithms/pca/solver.hpp"

// The first eigenvectors of the covariance or the Gram matrix, on rank 0.
namespace gpubatch::pca {

/// A symmetric matrix A, held where the solver would hold it.
class WholeMatrix {
 public:
  virtual ~WholeMatrix() = default;

  [[nodiscard]] virtual Matrix times(const Matrix& block) = 0;
  /// T(2A / edge − I) times the block, for Chebyshev's polynomial T of that degree. Of all that
  /// stay within ±1 on eigenvalues up to `edge`, it grows fastest on the others.
  [[nodiscard]] virtual Matrix filtered(const Matrix& block, double edge, size_t degree) = 0;
};

/// A value of the next term of that recurrence, from the last two terms and A times the last.
GPUBATCH_FN inline double chebyshev_term(size_t degree, double edge, double image, double last,
                                         double earlier) {
  const double shifted = 2 / edge * image - last;
  return degree == 1 ? shifted : 2 * shifted - earlier;
}

/// For blocks of `width` columns.
std::unique_ptr<WholeMatrix> hold_on_gpu(const Solver& solver, const Solver::FillRow& fill_row,
                                         size_t width);

/// `count` columns, of which the first `k` have at most that residual.
Matrix first_eigenvectors(const Solver& solver, const Solver::FillRow& fill_row, size_t k,
                          size_t count, double residual);

}  // namespace gpubatch::pca
