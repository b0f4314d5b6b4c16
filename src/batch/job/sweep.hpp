#pragma once

#include "batch/job/ledger.hpp"

namespace gpubatch::batch {

/// Slurm's default MaxArraySize allows this many.
inline constexpr size_t most_points = 1000;

/// The points of a sweep, each a map from key to value: every combination of a map of lists, the
/// last key varying fastest, or a list of maps as it stands.
std::vector<YamlNode> expand_sweep(const YamlNode& sweep, Ledger& ledger);

/// Takes `key` out of a sweep, which becomes null if nothing else is swept.
void remove_from_sweep(YamlNode& sweep, const std::string& key);

}  // namespace gpubatch::batch
