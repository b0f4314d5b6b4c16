#pragma once

#include "engine/model/comparison.hpp"
#include "workloads/stats/stats.hpp"

namespace gpubatch::stats {

/// The table by two plain passes in long double, and the histogram by search.
void reference(const Problem& problem, size_t ddof, const Array& input, const size_t* counters,
               Comparison& comparison);

}  // namespace gpubatch::stats
