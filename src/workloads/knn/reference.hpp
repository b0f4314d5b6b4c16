#pragma once

#include "engine/model/comparison.hpp"
#include "neighbours/problem.hpp"

namespace gpubatch::knn {

/// Every distance, with no filter. `saved_distances` may be null.
void reference(const neighbours::Problem& problem, const Array& database, const Array& queries,
               const Array* saved_distances, Comparison& comparison);

}  // namespace gpubatch::knn
