#pragma once

#include "engine/driver/record.hpp"

namespace gpubatch::engine {

/// Checks all that can be checked without MPI or a GPU, and records the plan of the first pass.
/// What the function does after that depends on the data.
void dry_run(const CommandLine& command, const Settings& settings, Record& record);

}  // namespace gpubatch::engine
