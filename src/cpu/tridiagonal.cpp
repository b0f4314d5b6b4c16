#include "cpu/eigen.hpp"

#include <cblas.h>
#include <lapack.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "cpu/blas.hpp"

namespace gpubatch::cpu {
namespace {

/// Each reflection takes v wᵀ + w vᵀ from the matrix. This many wait, to be taken in one product.
constexpr size_t panel_size = 32;
constexpr size_t update_tile = 256;
constexpr size_t strip_rows = 16;  // So many stay in cache for their second product.

class Reducer {
 public:
  Reducer(double* matrix, size_t order, ThreadPool& threads)
      : matrix_(matrix),
        order_(order),
        threads_(threads),
        left_(2 * panel_size * order),
        right_(left_.size()),
        shares_(most_bands * order) {}

  /// Makes row i tridiagonal. Those after it are already.
  void reflect(size_t i, Tridiagonal& result) {
    double* row = matrix_ + i * order_;
    add_waiting(right_.data() + i, order_, i + 1, row);
    result.diagonal[i] = row[i];
    const auto length = narrow<lapack_int>(i);
    const lapack_int step = 1;
    double& factor = result.factors[i - 1];
    LAPACK_dlarfg(&length, row + i - 1, row, &step, &factor);
    result.beside[i - 1] = row[i - 1];

    double* v = &left_[waiting_ * order_];
    double* w = v + order_;
    std::copy_n(row, i, v);
    v[i - 1] = 1;
    multiply(v, i, w);
    std::vector<double> overlaps(waiting_);
    for (size_t j = 0; j < waiting_; ++j)
      overlaps[j] = cblas_ddot(length, &right_[j * order_], 1, v, 1);
    add_waiting(overlaps.data(), 1, i, w);
    cblas_dscal(length, factor, w, 1);
    cblas_daxpy(length, -factor / 2 * cblas_ddot(length, w, 1, v, 1), v, 1, w, 1);
    std::transform(w, w + i, &right_[waiting_ * order_], std::negate{});
    std::transform(v, v + i, &right_[(waiting_ + 1) * order_], std::negate{});
    waiting_ += 2;
    if (waiting_ == 2 * panel_size || i == 1) update(i);
  }

 private:
  static constexpr size_t most_bands = 32;

  /// Adds the rows of left_, each times its weight.
  void add_waiting(const double* weights, size_t stride, size_t count, double* to) const {
    if (waiting_ == 0) return;
    cblas_dgemv(CblasRowMajor, CblasTrans, narrow<blasint>(waiting_), narrow<blasint>(count), 1,
                left_.data(), narrow<blasint>(order_), weights, narrow<blasint>(stride), 1, to, 1);
  }

  /// The product of those rows of the triangle, and of their mirror image.
  void add_strip(Range rows, const double* v, double* to) const {
    const double* strip = matrix_ + rows.first * order_;
    const auto height = narrow<blasint>(rows.count);
    const auto width = narrow<blasint>(rows.first);
    const auto stride = narrow<blasint>(order_);
    cblas_dgemv(CblasRowMajor, CblasNoTrans, height, width, 1, strip, stride, v, 1, 1,
                to + rows.first, 1);
    cblas_dgemv(CblasRowMajor, CblasTrans, height, width, 1, strip, stride, v + rows.first, 1, 1,
                to, 1);
    cblas_dsymv(CblasRowMajor, CblasLower, height, 1, strip + rows.first, stride, v + rows.first, 1,
                1, to + rows.first, 1);
  }

  /// The first `count` rows and columns times v. Bands have equal areas.
  void multiply(const double* v, size_t count, double* result) {
    const size_t bands = std::clamp<size_t>(count * count / (128 * kib), 1, most_bands);
    const auto start_of = [&](size_t band) {
      const double share = std::sqrt(static_cast<double>(band) / static_cast<double>(bands));
      return static_cast<size_t>(share * static_cast<double>(count));
    };
    threads_.for_each(bands, [&](size_t band, size_t) {
      double* share = &shares_[band * order_];
      const size_t end = start_of(band + 1);
      std::fill_n(share, end, 0.0);
      const Split strips{{start_of(band), end - start_of(band)}, strip_rows};
      for (size_t i = 0; i < strips.parts(); ++i) add_strip(strips[i], v, share);
    });
    std::fill_n(result, count, 0.0);
    for (size_t band = 0; band < bands; ++band)
      cblas_daxpy(narrow<blasint>(start_of(band + 1)), 1, &shares_[band * order_], 1, result, 1);
  }

  void update(size_t count) {
    const MatrixView<const double> left{left_.data(), waiting_, count, order_};
    const MatrixView<const double> right{right_.data(), waiting_, count, order_};
    const MatrixView<double> matrix{matrix_, count, count, order_};
    const Split tiles{{0, count}, update_tile};
    threads_.for_each(tiles.parts() * tiles.parts(), [&](size_t pair, size_t) {
      const Range down = tiles[pair / tiles.parts()];
      const Range across = tiles[pair % tiles.parts()];
      if (across.first > down.first) return;
      transposed_product(left.part({0, left.rows}, down), right.part({0, right.rows}, across),
                         Update::add, matrix.part(down, across));
    });
    waiting_ = 0;
  }

  double* matrix_;
  size_t order_;
  ThreadPool& threads_;
  std::vector<double> left_;    ///< v and w of each reflection that waits
  std::vector<double> right_;   ///< −w and −v
  std::vector<double> shares_;  // Each band's share of a product.
  size_t waiting_ = 0;
};

}  // namespace

Tridiagonal tridiagonalise(double* matrix, size_t order, ThreadPool& threads) {
  Tridiagonal result{std::vector<double>(order), std::vector<double>(order),
                     std::vector<double>(order)};
  Reducer reducer(matrix, order, threads);
  for (size_t i = order - 1; i > 0; --i) reducer.reflect(i, result);
  result.diagonal[0] = matrix[0];
  return result;
}

}  // namespace gpubatch::cpu
