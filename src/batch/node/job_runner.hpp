#pragma once

#include "batch/script/plan.hpp"

// The process that a job's script becomes. Each of these gives the script's exit status.
namespace gpubatch::batch {

/// Launches the job, passes signals and stop requests on, records its end, and has it restarted or
/// retried. `elapsed` are the seconds since the script started.
int run_job(const Assignment& job, size_t elapsed);

/// The same for a script that `status` has ended before its launch.
int fail_job(const Assignment& job, size_t elapsed, int status);

/// 0 if the runs that the job waits for are complete.
int await_runs(const Assignment& job);

}  // namespace gpubatch::batch
