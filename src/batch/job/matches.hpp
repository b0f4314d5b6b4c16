#pragma once

#include <filesystem>
#include <map>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// The paths that each pattern of a job file matched, by the pattern as it is written. A run keeps
/// them, so that files which come and go do not change its points.
using Matches = std::map<std::string, Words>;

/// Absolute, in natural order, and at least one. `pattern` is relative to `folder`. Adds them to
/// `known`, unless that has them.
const Words& matches_of(const YamlNode& pattern, const std::filesystem::path& folder,
                        Matches& known);

}  // namespace gpubatch::batch
