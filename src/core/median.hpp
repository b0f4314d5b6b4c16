#pragma once

#include <algorithm>
#include <vector>

namespace gpubatch {

/// Needs at least one value. For an even count it gives the mean of the middle two.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gpubatch
