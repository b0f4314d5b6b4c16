#pragma once

#include <filesystem>

#include "batch/run/status.hpp"

// The two ways for a user to end a run early, or just one `point` of it.
namespace gpubatch::batch {

// A request to stop is a file in the point's folder. A scheduler's signal will not do: PBS's also
// reaches the job's login shell, whose death ends the job.

enum class StopRequest {
  none,
  stop,
  /// It was met by taking the job out of the queue.
  withdrawn,
  /// For a point whose job goes on with others, and for a pack.
  cancel
};

void request_stop(const std::filesystem::path& folder, StopRequest request = StopRequest::stop);
/// The stop request in the folder, as far as this host can see.
StopRequest stop_request_in(const std::filesystem::path& folder);
/// Asks the file server afresh.
bool stop_is_requested(const std::filesystem::path& folder);

/// Cancels what is queued or running, even if the scheduler cannot say what that is. False if
/// nothing was.
bool cancel(SubmittedRun& run, const RunStatus& status, std::optional<size_t> point = {});

/// Has what is running save and stop, with no restart, and keeps the rest from starting. Does not
/// wait. False if it has ended.
bool stop(const SubmittedRun& run, const RunStatus& status, std::optional<size_t> point = {});

}  // namespace gpubatch::batch
