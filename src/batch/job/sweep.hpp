#pragma once

#include "batch/job/job_file.hpp"
#include "batch/job/point_text.hpp"

namespace gpubatch::batch {

inline constexpr size_t most_points = 100'000;

/// The points of a job, each a map from key to value: every combination of a map's values, the last
/// key varying fastest, or a list of maps as it stands. Each is there `repeat` times in a row.
std::vector<YamlNode> expand_sweep(JobFile& file, size_t repeat, ExpansionBudget& budget);

/// Takes `key` out of a sweep, which becomes null if nothing else is swept.
void remove_from_sweep(YamlNode& sweep, const std::string& key);

}  // namespace gpubatch::batch
