#pragma once

#include <span>
#include <vector>

#include "engine/model/runner.hpp"

// What one pass of summaries cannot give. Both functions are collective, and skip NaN.
namespace gpubatch::stats {

/// Gives a value for each column, for one fraction after another.
std::vector<double> quantiles_of(engine::Runner& runner, const io::Source& x,
                                 std::span<const double> fractions, bool per_column);

struct Rescaled {
  double sum;
  double variance;
  double stddev;
};

/// Works each column out from values that a power of 2 brings near to 1, so that nothing leaves the
/// range of float64 on the way.
std::vector<Rescaled> with_rescaling(engine::Runner& runner, const io::Source& x, size_t ddof,
                                     bool per_column);

}  // namespace gpubatch::stats
