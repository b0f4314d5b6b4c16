#pragma once

#include <vector>

#include "engine/command/workload.hpp"

// The options that every workload has.
namespace gpubatch::engine {

/// The workload's own options, and the common ones.
std::vector<OptionGroup> option_groups(const Workload& workload);

/// Throws InputError if the common options do not go together.
Settings settings_of(const CommandLine& command);

}  // namespace gpubatch::engine
