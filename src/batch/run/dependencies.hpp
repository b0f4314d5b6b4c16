#pragma once

#include "batch/run/run.hpp"
#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// What a script must wait for, of the runs in `folders`. Refuses one that cannot succeed any more,
/// and leaves out those that have: a scheduler may have forgotten either, and would start at once.
/// `steps` are runs that were submitted with this job. If one has failed already, the job is left
/// to find that out, as it would have a moment later.
Dependencies dependencies(const Job& job, const Words& folders, const Words& steps = {});

}  // namespace gpubatch::batch
