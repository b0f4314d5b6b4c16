#pragma once

#include "batch/run/run.hpp"
#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// What a script must wait for, of the runs in `folders`. Refuses one that cannot succeed any more,
/// and leaves out those that have: a scheduler may have forgotten either, and would start at once.
Dependencies dependencies(const Job& job, const Words& folders);

/// By its records alone, so it needs no scheduler.
bool is_complete(const Run& run);

/// A run that `run` waited for, and that has not completed or had to be resumed. Empty if none.
std::string failed_dependency(const Run& run);

}  // namespace gpubatch::batch
