#pragma once

#include "engine/command/workload.hpp"
#include "engine/model/job.hpp"

namespace gpubatch::engine {

/// Refuses files that cannot be written, or that would replace an input or one another.
void check_destinations(const Job& job, const CommandLine& command);

}  // namespace gpubatch::engine
