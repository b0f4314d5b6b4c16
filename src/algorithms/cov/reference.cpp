#include <string>

#include "algorithms/cov/cov.hpp"

namespace gpubatch::cov {
namespace {

using PlainRow = std::vector<long double>;

template <class Visitor>
void for_each_finite_row(const Array& input, const Visitor& visitor) {
  ArrayValues values(input);
  PlainRow row(input.shape().columns());
  for (size_t first = 0; first < input.shape().elements(); first += row.size()) {
    for (size_t i = 0; i < row.size(); ++i) row[i] = values[first + i];
    if (std::all_of(row.begin(), row.end(), [](long double x) { return std::isfinite(x); })) {
      visitor(row);
    }
  }
}

}  // namespace

void reference(const Parameters& parameters, const Array& input, const Matrix& actual,
               Comparison& comparison) {
  const size_t columns = input.shape().columns();
  long double rows = 0;
  PlainRow mean(columns);
  for_each_finite_row(input, [&](const PlainRow& row) {
    ++rows;
    for (size_t i = 0; i < columns; ++i) mean[i] += (row[i] - mean[i]) / rows;
  });
  PlainRow products(triangle_size(columns));
  PlainRow residues(columns);  // of the mean's own rounding
  for_each_finite_row(input, [&](PlainRow& row) {
    for (size_t i = 0; i < columns; ++i) {
      row[i] -= mean[i];
      residues[i] += row[i];
      for (size_t j = 0; j <= i; ++j) products[triangle_size(i) + j] += row[i] * row[j];
    }
  });

  const auto covariance = [&](size_t i, size_t j) {
    return (products[triangle_size(std::max(i, j)) + std::min(i, j)] -
            residues[i] * residues[j] / rows) /
           (rows - parameters.ddof);
  };
  for (size_t i = 0; i < columns; ++i) {
    comparison.expect_value("the mean of column " + std::to_string(i), actual.mean(i), mean[i],
                            std::sqrt(covariance(i, i)));
    for (size_t j = 0; j < columns; ++j) {
      const long double scale = std::sqrt(covariance(i, i) * covariance(j, j));
      if (parameters.correlation) {
        comparison.expect_element(i * columns + j, covariance(i, j) / scale, 1);
      } else {
        comparison.expect_element(i * columns + j, covariance(i, j), scale);
      }
    }
  }
}

}  // namespace gpubatch::cov
