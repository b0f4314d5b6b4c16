#pragma once

#include "batch/run/run.hpp"
#include "batch/scheduler/scheduler.hpp"

// Why a job died, for the time after its scheduler has forgotten.

namespace gpubatch::batch {

/// What the scheduler wrote into a log when it killed the newest start, such as TIMEOUT. Empty if
/// it wrote nothing of the kind.
std::string cause_in_log(const std::filesystem::path& log);
/// The same, from whichever log the point's scheduler writes to.
std::string cause_in_logs(const SubmittedRun& run, size_t point);
/// Where PBS or Torque has logged the point's newest job. Empty if it has not.
std::filesystem::path scheduler_log(const SubmittedRun& run, size_t point);

/// "ERROR (CAUSE)", unless the error says as much already.
inline std::string with_cause(const std::string& error, const std::string& cause) {
  return contains(error, cause) ? error : error + " (" + cause + ')';
}

/// What was kept of the job in the point's `folder`. Unknown if nothing was.
QueueEntry kept_ending(const std::filesystem::path& folder, const std::string& job_id);
/// Keeps a death or a cancel, and drops what was kept for any other entry. A folder that this
/// user may only read stays as it is.
void keep_ending(const std::filesystem::path& folder, const std::string& job_id,
                 const QueueEntry& seen);

}  // namespace gpubatch::batch
