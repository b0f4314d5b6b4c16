#pragma once

#include <memory>

#include "algorithms/matmul/lane_blas.hpp"
#include "core/product_sum.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::matmul {

/// A task is one tile of the product. Each step adds the product of a rows × depth tile of A and
/// a depth × columns tile of B; with --center, the third input is the matching part of the mean.
struct Problem {
  DType a = DType::float64;
  DType b = DType::float64;
  DType output = DType::float64;
  bool centred = false;
  size_t rows = 0;
  size_t columns = 0;
  size_t depth = 0;

  /// The type that BLAS works in. Integers go through float64 wherever that is exact.
  [[nodiscard]] DType real() const {
    return size_of(output) == 8 ? DType::float64 : DType::float32;
  }
  [[nodiscard]] bool converts_a() const { return a != real() || centred; }
  [[nodiscard]] bool converts_b() const { return b != real(); }
  [[nodiscard]] bool converts_output() const { return output != real(); }
};

/// A lane's copies of the tiles, for those that BLAS cannot use as they are stored.
template <class Real>
struct Copies {
  Copies(const Problem& problem, Arena& scratch)
      : a(scratch.take<Real>(problem.converts_a() ? problem.rows * problem.depth : 0)),
        b(scratch.take<Real>(problem.converts_b() ? problem.depth * problem.columns : 0)),
        product(scratch.take<Real>(problem.converts_output() ? problem.rows * problem.columns : 0)),
        exact(scratch.take<ProductSum<Int128>>(
            is_float(problem.output) ? 0 : problem.rows * problem.columns)) {}

  Real* a;
  Real* b;
  Real* product;
  ProductSum<Int128>* exact;  ///< the sums so far, of an integer product
};

/// Whether float64 holds every partial sum of `depth` products of integers up to these sizes.
inline bool exact_in_float64(double largest_a, double largest_b, size_t depth) {
  return largest_a * largest_b * static_cast<double>(depth) < 0x1p52;
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

/// A step adds AᵀB, of some rows of A and B, to the partial. For AᵀA there is one input, and only
/// the lower triangle counts.
struct Transposed {
  size_t step_rows;
  size_t a_columns;
  size_t b_columns;
  bool is_gram;
};

/// `Side` widens a tile, and adds up partials on a GPU.
template <class Side>
class TransposedKernel final : public engine::Kernel {
 public:
  TransposedKernel(const Transposed& problem, Arena& scratch)
      : problem_(problem),
        a_(scratch.take<double>(problem.step_rows * problem.a_columns)),
        b_(scratch.take<double>(problem.is_gram ? 0 : problem.step_rows * problem.b_columns)) {}

  void run(const engine::Work& work) override {
    const auto widened = [&](const engine::Operand& tile, double* copy) {
      return tile.dtype == DType::float64 ? tile.as<double>() : Side::widened(work, tile, copy);
    };
    const size_t rows = work.inputs[0].rows;
    const double* a = widened(work.inputs[0], a_);
    auto* sums = work.partial_as<double>();
    if (problem_.is_gram) return LaneBlas(work).add_gram(a, rows, problem_.a_columns, sums);
    LaneBlas(work).add_transposed_product(a, widened(work.inputs[1], b_), rows, problem_.a_columns,
                                          problem_.b_columns, sums);
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    if constexpr (Side::is_gpu)
      Side::add(launcher, left, right, problem_.a_columns * problem_.b_columns);
  }

 private:
  Transposed problem_;
  double* a_;
  double* b_;
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Transposed& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Transposed& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::matmul
