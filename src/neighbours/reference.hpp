#pragma once

#include <span>
#include <vector>

#include "core/array.hpp"
#include "neighbours/metric.hpp"

// For --verify: distances with no filter, one pair at a time.
namespace gpubatch::neighbours {

std::vector<double> read_rows(const Array& array, Range rows);

double plain_distance(Metric metric, std::span<const double> query, const double* row);

}  // namespace gpubatch::neighbours
