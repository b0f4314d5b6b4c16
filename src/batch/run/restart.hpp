#pragma once

#include <filesystem>
#include <string>

#include "batch/scheduler/scheduler.hpp"
#include "batch/script/plan.hpp"

// What a job does, from inside, to be run again.
namespace gpubatch::batch {

/// The jobs that have followed a point's first one. Only those jobs write it, each to its point's
/// own folder, so the points of a sweep never compete for one file.
struct Chain {
  /// Empty if the folder has none.
  static Chain load(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;

  bool operator==(const Chain&) const = default;

  size_t restarts = 0;
  /// The newest job, if the scheduler gave it an id of its own.
  std::string job_id;
  /// Why the point will never start, if a run that it waited for did not complete.
  std::string abandoned;
  size_t retries = 0;
};

/// For a job that has stopped with its work saved. False if it is not to continue by itself.
bool restart(const Scheduler& scheduler, const OwnJob& job, size_t max_restarts);

/// For a job that has not completed. From `due` on, unless that is 0, a TERM is taken for the end
/// of the walltime.
void retry(const Scheduler& scheduler, const OwnJob& job, const Plan& plan, std::time_t due);

/// Whether the runs in `folders` are complete by their records: a scheduler's word is not enough.
/// While they go on, this job queues itself behind them or else waits; if they have ended
/// otherwise, it gives up.
bool may_start_after(const Scheduler& scheduler, const OwnJob& job, const Words& folders);

}  // namespace gpubatch::batch
