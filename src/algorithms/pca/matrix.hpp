#pragma once

#include <vector>

#include "cpu/blas.hpp"

// Rank 0's algebra on blocks of vectors. Threads take fixed bands of rows, so their number changes
// no bit.
namespace gpubatch::pca {

/// In row order.
struct Matrix {
  size_t rows = 0;
  size_t columns = 0;
  std::vector<double> values{};

  static Matrix zeros(size_t rows, size_t columns) {
    return {rows, columns, std::vector<double>(rows * columns)};
  }
  static Matrix random(size_t rows, size_t columns, std::uint64_t stream);
  /// From vectors that lie back to back.
  static Matrix of_vectors(const std::vector<double>& vectors, size_t length);

  double& operator()(size_t i, size_t j) { return values[i * columns + j]; }
  double operator()(size_t i, size_t j) const { return values[i * columns + j]; }
  /// Cut, or padded with zeros.
  [[nodiscard]] Matrix resized(size_t new_rows, size_t new_columns) const;
  [[nodiscard]] std::vector<double> column_norms() const;
  void scale_columns(const std::vector<double>& factors);
  /// Turns each column so that its largest entry is positive.
  void orient_columns();
};

/// Side by side.
Matrix join(const Matrix& a, const Matrix& b);
/// AᵀB.
Matrix overlaps(const Matrix& a, const Matrix& b, ThreadPool& threads);
Matrix product(const Matrix& a, const Matrix& b, ThreadPool& threads);
/// Takes AB from `from`.
void subtract_product(Matrix& from, const Matrix& a, Matrix b, ThreadPool& threads);

/// An orthonormal basis of what the columns of `block` add to those of the orthonormal `basis`.
Matrix new_directions(Matrix block, const Matrix& basis, ThreadPool& threads);

}  // namespace gpubatch::pca
