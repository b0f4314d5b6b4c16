#pragma once

#include <cmath>
#include <span>

#include "algorithms/matmul/lane_blas.hpp"
#include "algorithms/pca/pca.hpp"

// The passes of `pca`. After the first, all are products with Y: the input, centred and scaled,
// with zeros where rows or columns are left out.
namespace gpubatch::pca {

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
    return drops_columns && std::isnan(means[column]) ? 0 : scaled;
  }
};

/// Every product, on either back end. `Side` fills the panels.
template <class Side>
class ProductKernel : public engine::Kernel {
 public:
  ProductKernel(const Problem& problem, Arena& scratch)
      : problem_(problem),
        means_(side_.hold(scratch, problem.means)),
        scales_(side_.hold(scratch, problem.scales)),
        block_(side_.hold(scratch, problem.block)),
        panel_(scratch.take<double>(problem.step_rows * problem.step_columns)),
        scores_(scratch.take<double>(problem.step_rows * problem.width)),
        is_kept_(problem.finds_rows_to_omit() ? scratch.take<std::uint8_t>(problem.step_rows)
                                              : nullptr) {}

  void run(const engine::Work& work) override {
    const engine::Operand& input = work.inputs[0];
    const size_t rows = input.rows;
    const size_t columns = input.columns;
    const size_t width = problem_.width;
    const size_t first_row = input.first / input.stride;
    const size_t first_column = input.first % input.stride;
    side_.begin(work);
    if (is_kept_ != nullptr) Side::find_kept_rows(work, is_kept_);
    Side::fill(
        work, {panel_, problem_.product == Product::gram, problem_.missing == Missing::drop_columns,
               means_ + first_column, scales_ + first_column, is_kept_});

    const matmul::LaneBlas blas(work);
    auto* partial = work.partial_as<double>();
    if (problem_.product == Product::covariance)
      return blas.add_gram(panel_, rows, columns, partial);
    if (problem_.product == Product::gram) return blas.add_gram(panel_, columns, rows, partial);
    if (problem_.product == Product::transposed)
      return blas.add_transposed_product(panel_, block_ + first_row * width, rows, columns, width,
                                         partial);
    if (problem_.product == Product::image) {
      blas.product(panel_, block_, rows, columns, width, scores_, band);
      return blas.add_transposed_product(panel_, scores_, rows, columns, width, partial);
    }
    double* scores = work.outputs[0].as<double>() + (first_row * width - work.outputs[0].first);
    blas.product(panel_, block_, rows, columns, width, scores, band);
    if (is_kept_ != nullptr) Side::mark_omitted(work, is_kept_, width, scores);
  }

 private:
  static constexpr size_t band = 64;

  Problem problem_;
  Side side_;
  const double* means_;
  const double* scales_;
  const double* block_;
  double* panel_;
  double* scores_;
  std::uint8_t* is_kept_;
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::pca
