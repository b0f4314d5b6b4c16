#pragma once

#include "engine/model/comparison.hpp"
#include "workloads/hamming/hamming.hpp"

namespace gpubatch::hamming {

/// Every distance, a byte at a time.
void reference(const Problem& problem, const Array& database, const Array& queries,
               Comparison& comparison);

}  // namespace gpubatch::hamming
