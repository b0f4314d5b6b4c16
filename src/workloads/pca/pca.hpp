#pragma once

#include <cmath>
#include <span>

#include "engine/model/kernel.hpp"

// The passes of `pca`. After the first, all are products with Y: the input, centred and scaled,
// with zeros where rows or columns are left out.
namespace gpubatch::pca {

enum class Missing { error, omit, drop_columns };

/// Of one column. They merge as Chan, Golub and LeVeque have it.
struct Moments {
  double count = 0;
  double mean = 0;
  double squares = 0;  ///< about the mean
  double gaps = 0;     ///< values that are not finite; with any, the mean and squares are void

  /// From sums about some value of the column.
  GPUBATCH_FN static Moments about(double pivot, double count, double sum, double squares,
                                   double gaps) {
    if (count == 0) return {};
    return {count, pivot + sum / count, squares - sum * (sum / count), gaps};
  }

  GPUBATCH_FN Moments operator+(const Moments& other) const {
    if (count == 0 || other.count == 0) return count == 0 ? other : *this;
    const double share = other.count / (count + other.count);
    const double step = other.mean - mean;
    return {count + other.count, mean + step * share,
            squares + other.squares + step * step * count * share, gaps + other.gaps};
  }
};

enum class Product {
  moments,     ///< no product yet
  covariance,  ///< YᵀY, its lower triangle
  gram,        ///< YYᵀ, likewise, from slabs of columns. A row to be omitted is not finite in it.
  transposed,  ///< YᵀB
  image,       ///< YᵀYB
  scores,      ///< YB, to the output
};

struct Problem {
  Product product = Product::moments;
  Missing missing = Missing::error;
  std::span<const double> means{};  ///< these three outlast the pass
  std::span<const double> scales{};
  std::span<const double> block{};  ///< B, in row order
  size_t width = 0;                 ///< of B
  size_t step_rows = 0;
  size_t step_columns = 0;

  /// In doubles, of a product that is summed.
  [[nodiscard]] size_t partial_size() const {
    if (product == Product::gram) return step_rows * step_rows;
    return step_columns * (product == Product::covariance ? step_columns : width);
  }
  [[nodiscard]] bool finds_rows_to_omit() const {
    return missing == Missing::omit && product != Product::gram;
  }
};

/// How a step's values become those of Y.
struct Panel {
  double* values;
  bool is_transposed;
  bool drops_columns;
  const double* means;  ///< from the step's first column; NaN for one that is dropped
  const double* scales;
  const std::uint8_t* is_kept;  ///< for each row; null if all are

  [[nodiscard]] GPUBATCH_FN bool omits(size_t row) const {
    return is_kept != nullptr && is_kept[row] == 0;
  }
  [[nodiscard]] GPUBATCH_FN double element(double value, size_t column) const {
    const double scaled = (value - means[column]) * scales[column];
    return drops_columns && std::isnan(scaled) ? 0 : scaled;
  }
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::pca
