#pragma once

#include <string>
#include <vector>

// The commands that job scripts call.
namespace gpubatch::cli {

/// bind-gpu [--shared] ascending|descending|all|any GPUS PROGRAM [ARGUMENT]...
[[noreturn]] void bind_gpu(std::vector<std::string> arguments);

/// heed-stop PROGRAM [ARGUMENT]... Becomes the program, or gives 75 if it is not to start.
/// heed-stop --pid PID, for one that the script has started itself.
int heed_stop(const std::vector<std::string>& arguments);

/// run-rank RANKS PROGRAM [ARGUMENT]... Gives the program's status.
int run_rank(const std::vector<std::string>& arguments);

/// end-job [--early] WORKLOAD|command STATUS SECONDS
int end_job(std::vector<std::string> arguments);

/// restart-job SCHEDULER SCRIPT MAX_RESTARTS. Gives 0 if the job is to run again.
int restart_job(const std::vector<std::string>& arguments);

/// await-runs SCHEDULER SCRIPT RUN... Gives 0 if the job may go on.
int await_runs(const std::vector<std::string>& arguments);

}  // namespace gpubatch::cli
