#pragma once

#include "cli/job_commands.hpp"

namespace gpubatch::cli {

/// `new` and `build`, for a user's own workload.
const std::vector<JobCommand>& kernel_commands();

}  // namespace gpubatch::cli
