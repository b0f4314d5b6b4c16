#include <algorithm>

#include "algorithms/pca/pca.hpp"

namespace gpubatch::pca {

void reference(const Array& x, const Result& result, Comparison& comparison) {
  const size_t columns = result.means.size();
  const size_t k = result.ratios.size();
  ArrayValues values(x);
  std::vector<long double> y(columns);
  std::vector<long double> sums(columns);
  std::vector<long double> images(columns * k);
  long double rows = 0;
  for (size_t row = 0; row < x.shape().rows(); ++row) {
    for (size_t i = 0; i < columns; ++i)
      y[i] = std::isnan(result.means[i])
                 ? 0
                 : (values[row * columns + i] - result.means[i]) * result.scales[i];
    if (!std::ranges::all_of(y, [](long double value) { return std::isfinite(value); })) continue;
    ++rows;
    for (size_t i = 0; i < columns; ++i) sums[i] += y[i];
    for (size_t j = 0; j < k; ++j) {
      long double score = 0;
      for (size_t i = 0; i < columns; ++i) {
        if (y[i] != 0) score += y[i] * result.components[i * k + j];
      }
      for (size_t i = 0; i < columns; ++i) images[i * k + j] += y[i] * score;
    }
  }
  for (size_t i = 0; i < columns; ++i) {
    if (std::isnan(result.means[i])) continue;
    comparison.expect_value("a centred mean", sums[i] / rows, 0,
                            std::abs(result.means[i] * result.scales[i]) + 1 / std::sqrt(rows));
    for (size_t j = 0; j < k; ++j) {
      comparison.expect_value("an eigenvalue times its component",
                              result.ratios[j] * result.components[i * k + j], images[i * k + j],
                              result.ratios[0]);
    }
  }
}

}  // namespace gpubatch::pca
