#pragma once

#include <vector>

#include "core/json.hpp"
#include "engine/checkpoint/state_file.hpp"
#include "engine/command/workload.hpp"
#include "engine/model/job.hpp"

// What earlier releases saved, brought up to the present format.
namespace gpubatch::engine {

/// The state in a file of any format. That of format 1 lacks its task size.
Json read_state(const StateFile& file);

/// The sizes that release 0.1.0 cut this job's tasks by, as Runner::task_size takes them. Empty if
/// they are still the usual ones.
std::vector<size_t> task_size_in_format_1(const Job& job, const CommandLine& command);

}  // namespace gpubatch::engine
