#pragma once

#include "engine/model/comparison.hpp"
#include "workloads/pca/iteration.hpp"

namespace gpubatch::pca {

/// By plain sums: the means, and that each pair is an eigenpair.
void reference(const Passes& passes, const Eigenpairs& pairs, Comparison& comparison);

}  // namespace gpubatch::pca
