#pragma once

#include <memory>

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

}  // namespace gpubatch::matmul
