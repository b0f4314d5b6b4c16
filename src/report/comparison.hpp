#pragma once

#include "report/source.hpp"

namespace gpubatch::report {

/// Cases that differ only in their ranks, or in their ranks and by as much in their work.
struct ScalingCurve {
  std::string name;
  bool is_weak = false;
  /// The scaling at each number of ranks, fewest first.
  std::vector<std::pair<size_t, Scaling>> steps;
};

/// Fills in each case's `scaling` and `relative_time`. Runs that have no sweep are searched for
/// curves together.
std::vector<ScalingCurve> compare(RecordSources& sources);

/// Whether a sweep's key sets the number of ranks.
bool is_rank_key(std::string_view key);

}  // namespace gpubatch::report
