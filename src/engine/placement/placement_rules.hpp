#pragma once

#include "engine/model/placement.hpp"
#include "engine/model/settings.hpp"

namespace gpubatch::engine {

/// Throws if the job must not run on these placements; otherwise returns what to warn of.
std::vector<std::string> judge_placements(const std::vector<Placement>& placements,
                                          const Settings& settings);

}  // namespace gpubatch::engine
