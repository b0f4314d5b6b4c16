// A few eigenvectors of a large matrix come sooner from subspace iteration with a Chebyshev filter
// than from the dense solver. The iteration gives way to that solver once it looks the slower one.

#include "algorithms/pca/chebyshev.hpp"

#include <algorithm>
#include <cmath>
#include <optional>

namespace gpubatch::pca {
namespace {

/// How far a filter may stretch one direction beyond another, for both to outlast rounding.
constexpr double most_stretch = 1e4;
constexpr size_t most_filters = 40;

class OnCpu final : public WholeMatrix {
 public:
  OnCpu(const Solver& solver, const Solver::FillRow& fill_row)
      : matrix_(Matrix::zeros(solver.order(), solver.order())), threads_(solver.threads()) {
    threads_.for_each(matrix_.rows, [&](size_t i, size_t) {
      fill_row(i, &matrix_(i, 0));
      for (size_t j = 0; j < i; ++j) matrix_(j, i) = matrix_(i, j);
    });
  }

  Matrix times(const Matrix& block) override { return product(matrix_, block, threads_); }

  Matrix filtered(const Matrix& block, double edge, size_t degree) override {
    Matrix last = block;
    Matrix earlier = block;
    for (size_t term = 1; term <= degree; ++term) {
      const Matrix image = times(last);
      for (size_t i = 0; i < image.values.size(); ++i) {
        earlier.values[i] =
            chebyshev_term(term, edge, image.values[i], last.values[i], earlier.values[i]);
      }
      std::swap(last, earlier);
    }
    return last;
  }

 private:
  Matrix matrix_;
  ThreadPool threads_;
};

std::unique_ptr<WholeMatrix> hold(const Solver& solver, const Solver::FillRow& fill_row,
                                  size_t width) {
  if constexpr (gpu::compiled_in) {
    if (solver.is_on_gpu()) return hold_on_gpu(solver, fill_row, width);
  }
  return std::make_unique<OnCpu>(solver, fill_row);
}

struct Estimate {
  Matrix vectors;
  std::vector<double> values;
  std::vector<double> residuals;

  /// The logarithm of what each degree of a filter gains on eigenvector j.
  [[nodiscard]] double gain(size_t j) const {
    return std::acosh(2 * values[j] / values.back() - 1);
  }
};

/// The best vectors within an orthonormal block.
Estimate estimate_in(const Matrix& block, WholeMatrix& matrix, ThreadPool& threads) {
  const Matrix images = matrix.times(block);
  cpu::EigenSystem system = cpu::solve_symmetric(overlaps(block, images, threads).values,
                                                 block.columns, block.columns, threads);
  const Matrix mixture = Matrix::of_vectors(system.vectors, block.columns);
  Matrix stretched = mixture;
  stretched.scale_columns(system.values);
  Matrix residuals = product(images, mixture, threads);
  subtract_product(residuals, block, stretched, threads);
  return {product(block, mixture, threads), std::move(system.values), residuals.column_norms()};
}

std::optional<Matrix> iterated(const Solver& solver, const Solver::FillRow& fill_row, size_t k,
                               size_t width, double residual) {
  const std::unique_ptr<WholeMatrix> matrix = hold(solver, fill_row, width);
  ThreadPool threads = solver.threads();
  // About as many products as take the time of the dense solver.
  const size_t affordable = (solver.is_on_gpu() ? 8 : 3) * solver.order() / width;
  Matrix block = Matrix::random(solver.order(), width, 0);
  for (size_t filters = 0; filters < most_filters; ++filters) {
    block = new_directions(std::move(block), {solver.order(), 0}, threads);
    if (block.columns < width) break;
    Estimate best = estimate_in(block, *matrix, threads);
    if (!(best.values.back() > best.values.front() / most_stretch)) break;

    double excess = 0;
    for (size_t j = 0; j < k; ++j) {
      const double allowed = std::max(residual * best.values[j], 2e-14 * best.values[0]);
      excess = std::max(excess, best.residuals[j] / allowed);
    }
    if (excess <= 1) return std::move(best.vectors);
    // The first estimates are far too low, so they can neither foretell nor bound the growth.
    const double needed = std::acosh(2 * excess) / best.gain(k - 1);
    if (filters >= 3 && needed > static_cast<double>(affordable)) break;
    const double degree = std::min({needed + 1, std::acosh(most_stretch) / best.gain(0),
                                    std::ldexp(2.0, std::min(static_cast<int>(filters), 6))});
    block = matrix->filtered(best.vectors, best.values.back(),
                             std::max<size_t>(1, static_cast<size_t>(degree)));
  }
  return std::nullopt;
}

}  // namespace

Matrix first_eigenvectors(const Solver& solver, const Solver::FillRow& fill_row, size_t k,
                          size_t count, double residual) {
  const size_t order = solver.order();
  const size_t width = round_up(2 * count, 16);
  if (order >= 64 * width) {
    if (const std::optional<Matrix> vectors = iterated(solver, fill_row, k, width, residual))
      return vectors->resized(order, count);
  }
  return Matrix::of_vectors(solver.solve(fill_row, std::min(count, order)).vectors, order);
}

}  // namespace gpubatch::pca
