#include "workloads/cov/pca.hpp"

#include <string>

namespace gpubatch::cov {

Components principal_components(const spectrum::Solver& solver, const Matrix& matrix,
                                size_t columns, size_t count) {
  for (size_t i = 0; i < columns; ++i) {
    if (std::isnan(matrix(i, i))) {
      throw InputError("column " + std::to_string(i) +
                       " is constant, so --pca has no correlation to work on");
    }
  }
  cpu::EigenSystem system = solver.solve(
      [&](size_t i, double* row) {
        for (size_t j = 0; j <= i; ++j) row[j] = matrix(i, j);
      },
      count);

  Components components{std::move(system.values), std::vector<double>(columns * count)};
  for (double& value : components.eigenvalues) value = std::max(value, 0.0);  // rounding only
  for (size_t k = 0; k < count; ++k) {
    for (size_t i = 0; i < columns; ++i)
      components.vectors[i * count + k] = system.vectors[k * columns + i];
  }
  spectrum::orient_columns(components.vectors, count);
  return components;
}

}  // namespace gpubatch::cov
