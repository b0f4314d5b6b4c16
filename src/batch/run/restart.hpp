#pragma once

#include "batch/scheduler/scheduler.hpp"

// What a job does, from inside, to be run again.
namespace gpubatch::batch {

/// For a job that has stopped with its work saved. False if it is not to continue by itself.
bool restart(const Scheduler& scheduler, const OwnJob& job, size_t max_restarts);

/// Whether the runs in `folders` are complete by their records: a scheduler's word is not enough.
/// While they go on, this job queues itself behind them or else waits; if they have ended
/// otherwise, it gives up.
bool may_start_after(const Scheduler& scheduler, const OwnJob& job, const Words& folders);

}  // namespace gpubatch::batch
