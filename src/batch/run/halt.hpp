#pragma once

#include "batch/run/status.hpp"

// The two ways for a user to end a run early, or just one `point` of it.

namespace gpubatch::batch {

/// Cancels what is queued or running, even if the scheduler cannot say what that is. False if
/// nothing was.
bool cancel(Run& run, const RunStatus& status, std::optional<size_t> point = {});

/// Has what is running save and stop, with no restart, and keeps the rest from starting. Does not
/// wait. False if it has ended.
bool stop(const Run& run, const RunStatus& status, std::optional<size_t> point = {});

}  // namespace gpubatch::batch
