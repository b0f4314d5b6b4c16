#pragma once

#include <filesystem>

// A request to stop is a file in the point's folder. A scheduler's signal will not do: PBS's also
// reaches the job's login shell, whose death ends the job.

namespace gpubatch::batch {

enum class StopRequest {
  none,
  stop,
  /// It was met by taking the job out of the queue.
  withdrawn,
  /// For a point whose job goes on with others, and for a pack.
  cancel
};

void request_stop(const std::filesystem::path& folder, StopRequest request = StopRequest::stop);
/// As far as this host knows.
StopRequest stop_request_in(const std::filesystem::path& folder);
/// Asks the file server afresh.
bool stop_is_requested(const std::filesystem::path& folder);

}  // namespace gpubatch::batch
