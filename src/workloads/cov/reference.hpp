#pragma once

#include "engine/model/comparison.hpp"
#include "workloads/cov/cov.hpp"
#include "workloads/cov/matrix.hpp"

namespace gpubatch::cov {

/// The mean and the matrix by two plain passes in long double.
void reference(const Problem& problem, const Array& input, const Matrix& actual,
               Comparison& comparison);

}  // namespace gpubatch::cov
