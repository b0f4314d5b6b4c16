#pragma once

#include <string>
#include <vector>

#include "engine/model/output.hpp"
#include "io/source.hpp"

namespace gpubatch::matmul {

/// (A − mean)·B, of m × k and k × n.
struct Factors {
  const io::Source& a;
  const io::Source& b;
  const io::Source* mean = nullptr;
  bool in_float64 = false;  ///< whatever the types, so integers may be rounded
  bool gives_vector = b.shape().axes().size() < 2;
  size_t m = a.shape().rows();
  size_t k = a.shape().columns();
  size_t n = gives_vector ? 1 : b.shape().columns();

  [[nodiscard]] Shape shape() const { return gives_vector ? Shape({m}) : Shape({m, n}); }
  [[nodiscard]] DType dtype() const {
    if (in_float64) return DType::float64;
    return result_type(mean != nullptr ? result_type(a.dtype(), mean->dtype()) : a.dtype(),
                       b.dtype());
  }
};

/// By a grid of tiles, for matrices of any size. Floats are summed in the result's type, and
/// integers exactly. Collective.
void multiply(engine::Runner& runner, const Factors& factors, engine::Output& output);

/// AᵀB in float64, for A and B of the same rows. Each task reads some rows of both, and the tasks'
/// products add up. They may be one source, which halves the work. Collective.
void multiply_transposed(engine::Runner& runner, const io::Source& a, const io::Source& b,
                         engine::Output& output);

// What matvec shares is inline, so that it links no BLAS.

/// Runs a pass of which only the tasks and the kernel are set.
inline void run_product(engine::Runner& runner, const Factors& factors, engine::Pass pass,
                        engine::Output& output) {
  pass.sources = {&factors.a, &factors.b};
  if (factors.mean != nullptr) pass.sources.push_back(factors.mean);
  pass.arrays = {output.open(
      runner, factors.dtype(), factors.shape(),
      io::grid_labels(factors.a.row_axes(),
                      factors.gives_vector ? std::vector<io::Axis>{} : factors.b.column_axes()))};
  pass.cost.operations =
      2 * static_cast<double>(factors.m * factors.k) * static_cast<double>(factors.n);
  pass.explain_fault = [&](size_t index) {
    const std::string column = ", column " + std::to_string(index % factors.n);
    return "row " + std::to_string(index / factors.n) + (factors.gives_vector ? "" : column) +
           " of the product overflows int64";
  };
  runner.run(pass);
}

inline void reference(const Factors& factors, Comparison& comparison) {
  ArrayValues a(factors.a);
  ArrayValues b(factors.b);
  ArrayValues mean(factors.mean != nullptr ? *factors.mean : factors.a);
  const size_t n = factors.n;
  for (size_t i = 0; i < factors.m; ++i) {
    std::vector row(n, comparison.new_sum());
    for (size_t k = 0; k < factors.k; ++k) {
      const long double factor = a[i * factors.k + k] - (factors.mean != nullptr ? mean[k] : 0);
      for (size_t j = 0; j < n; ++j) row[j].add(factor, b[k * n + j]);
    }
    for (size_t j = 0; j < n; ++j) comparison.expect_sum(i * n + j, row[j]);
  }
}

}  // namespace gpubatch::matmul
