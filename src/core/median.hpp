#pragma once

#include <algorithm>
#include <vector>

namespace gpubatch {

/// Of at least one value. For an even count, the mean of the middle two.
inline double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

}  // namespace gpubatch
