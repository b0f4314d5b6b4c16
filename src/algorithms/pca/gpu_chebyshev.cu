#include <utility>

#include "algorithms/pca/chebyshev.hpp"
#include "gpu/blas.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::pca {
namespace {

void mirror_lower_triangle(const gpu::Launcher& launcher, double* matrix, size_t order) {
  gpu::for_each(launcher, order * order, [=] __device__(size_t i) {
    if (i % order > i / order) matrix[i] = matrix[i % order * order + i / order];
  });
}

/// The next term replaces the earlier one.
void next_term(const gpu::Launcher& launcher, size_t size, size_t degree, double edge,
               const double* image, const double* last, double* earlier) {
  gpu::for_each(launcher, size, [=] __device__(size_t i) {
    earlier[i] = chebyshev_term(degree, edge, image[i], last[i], degree == 1 ? 0 : earlier[i]);
  });
}

class OnGpu final : public WholeMatrix {
 public:
  OnGpu(const Solver& solver, const Solver::FillRow& fill_row, size_t width)
      : order_(solver.order()), width_(width), matrix_(solver.upload(fill_row, stream_)) {
    mirror_lower_triangle({&stream_}, doubles_in(matrix_), order_);
  }

  Matrix times(const Matrix& block) override {
    stream_.copy(last_, block.values.data(), size_ * sizeof(double));
    multiply();
    return downloaded(image_);
  }

  Matrix filtered(const Matrix& block, double edge, size_t degree) override {
    stream_.copy(last_, block.values.data(), size_ * sizeof(double));
    for (size_t term = 1; term <= degree; ++term) {
      multiply();
      next_term({&stream_}, size_, term, edge, image_, last_, earlier_);
      std::swap(last_, earlier_);
    }
    return downloaded(last_);
  }

 private:
  static double* doubles_in(const gpu::DeviceBuffer& buffer) {
    return reinterpret_cast<double*>(buffer.data());
  }

  void multiply() {
    gpu::product(blas_.handle(), doubles_in(matrix_), last_, order_, order_, width_, false, image_);
  }

  Matrix downloaded(const double* values) const {
    Matrix block = Matrix::zeros(order_, width_);
    stream_.download(block.values.data(), values, size_ * sizeof(double));
    return block;
  }

  size_t order_;
  size_t width_;
  size_t size_ = order_ * width_;
  gpu::Stream stream_;
  gpu::DeviceBuffer matrix_;
  gpu::DeviceBuffer blocks_{3 * size_ * sizeof(double)};
  gpu::DeviceBuffer workspace_{32 * mib};
  gpu::Blas blas_{stream_, workspace_.data(), 32 * mib};
  double* image_ = doubles_in(blocks_);
  double* last_ = image_ + size_;
  double* earlier_ = last_ + size_;
};

}  // namespace

std::unique_ptr<WholeMatrix> hold_on_gpu(const Solver& solver, const Solver::FillRow& fill_row,
                                         size_t width) {
  return std::make_unique<OnGpu>(solver, fill_row, width);
}

}  // namespace gpubatch::pca
