#include "workloads/pca/reference.hpp"

#include <algorithm>

namespace gpubatch::pca {

void reference(const Passes& passes, const Eigenpairs& pairs, Comparison& comparison) {
  const size_t columns = passes.means.size();
  const size_t k = pairs.values.size();
  ArrayValues values(passes.input);
  std::vector<long double> y(columns);
  std::vector<long double> sums(columns);
  std::vector<long double> images(columns * k);
  long double rows = 0;
  for (size_t row = 0; row < passes.input.shape().rows(); ++row) {
    for (size_t i = 0; i < columns; ++i)
      y[i] = std::isnan(passes.means[i])
                 ? 0
                 : (values[row * columns + i] - passes.means[i]) * passes.scales[i];
    if (!std::ranges::all_of(y, [](long double value) { return std::isfinite(value); })) continue;
    ++rows;
    for (size_t i = 0; i < columns; ++i) sums[i] += y[i];
    for (size_t j = 0; j < k; ++j) {
      long double score = 0;
      for (size_t i = 0; i < columns; ++i) score += y[i] * pairs.vectors(i, j);
      for (size_t i = 0; i < columns; ++i) images[i * k + j] += y[i] * score;
    }
  }
  for (size_t i = 0; i < columns; ++i) {
    if (std::isnan(passes.means[i])) continue;
    comparison.expect_value("a centred mean", sums[i] / rows, 0,
                            std::abs(passes.means[i] * passes.scales[i]) + 1 / std::sqrt(rows));
    for (size_t j = 0; j < k; ++j) {
      comparison.expect_value("an eigenvalue times its component",
                              pairs.values[j] * pairs.vectors(i, j), images[i * k + j],
                              pairs.values[0]);
    }
  }
}

}  // namespace gpubatch::pca
