#pragma once

#include "batch/job/job.hpp"

namespace gpubatch::batch {

/// Finds on the login node what would fail in the job: by a workload's --dry-run in `folder`, or
/// by looking for a command's program. `files_may_follow` excuses files that are missing so far.
/// Gives the warnings.
Words preflight(const Job& job, const Point& point, const std::filesystem::path& folder,
                bool files_may_follow);

}  // namespace gpubatch::batch
