#pragma once

#include "engine/command/workload.hpp"
#include "engine/model/runner.hpp"
#include "engine/sinks/outputs.hpp"

namespace gpubatch::engine {

/// --verify for a workload with no reference of its own. Runs its function again on one CPU thread,
/// with one state for a whole pass and with other tiles, and compares every result and output. That
/// shows a GPU kernel that differs from the CPU's, and a body that depends on how the data is cut.
void compare_with_plain_run(const Job& job, const CommandLine& command, const Outputs& outputs,
                            const Answer& answer, Comparison& comparison);

}  // namespace gpubatch::engine
