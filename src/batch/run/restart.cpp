#include "batch/run/restart.hpp"

#include <fmt/format.h>

#include "batch/run/chain.hpp"
#include "batch/run/dependencies.hpp"
#include "batch/run/stop_request.hpp"
#include "batch/run/watch.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

/// A script that was submitted by hand belongs to no run.
bool was_cancelled(const std::filesystem::path& folder) {
  for (const auto& candidate : {folder, folder.parent_path()}) {
    if (!stamp_of(candidate / run_file)) continue;
    const Run run = Run::load(candidate);
    for (size_t i = 0; i < run.points.size(); ++i) {
      if (run.folder_of(i) == folder) return run.points[i].cancelled;
    }
  }
  return false;
}

void queue_again(const Scheduler& scheduler, const OwnJob& job, Chain chain, const Words& after) {
  chain.job_id = scheduler.repeat(job, after);
  if (chain.job_id.empty()) return;
  chain.save(job.folder);
  print_result(fmt::format("next:  job {}\n", chain.job_id));
  // `cancel` marks the run and then reads the chain, so one of us sees what the other wrote.
  if (was_cancelled(job.folder)) scheduler.cancel({chain.job_id});
}

/// The jobs that a run goes on in: none if it is complete. Throws if it has ended otherwise.
Words jobs_to_outlast(const Scheduler& scheduler, const std::string& folder) {
  const Run run = Run::load(folder);
  if (is_complete(run)) return {};
  const RunStatus status = survey(run);
  Words ids;
  bool is_unsettled = !status.doubt.empty();
  for (size_t i = 0; status.doubt.empty() && i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (!point.has_ended()) {
      if (!is_among(point.job.id, ids)) ids.push_back(point.job.id);
    } else if (point.record_may_follow && run.has_written(run.folder_of(i) / log_file)) {
      is_unsettled = true;
    } else if (point.state != State::complete) {
      throw Error(fmt::format("the state of {} is {}", folder, name_of(point.state)));
    }
  }
  if (ids.empty() ? !is_unsettled : scheduler.repeats_as_new_job()) return ids;
  const State state = wait_for(folder).deciding().state;
  if (state == State::complete) return {};
  throw Error(fmt::format("the state of {} is {}", folder, name_of(state)));
}

}  // namespace

bool restart(const Scheduler& scheduler, const OwnJob& job, size_t max_restarts) {
  if (was_cancelled(job.folder) || stop_is_requested(job.folder)) return false;
  const Chain so_far = Chain::load(job.folder);
  if (so_far.restarts >= max_restarts) {
    print_result(fmt::format("no restart is left after {}\n", so_far.restarts));
    return false;
  }
  // Counted first, because a requeue kills this process.
  Chain chain = so_far;
  ++chain.restarts;
  chain.save(job.folder);
  print_result(fmt::format("restart {} of at most {}\n", chain.restarts, max_restarts));
  try {
    queue_again(scheduler, job, chain, {});
  } catch (const Error& error) {
    if (Chain::load(job.folder) == chain) so_far.save(job.folder);
    throw Error(fmt::format("cannot restart, but the work is saved: {}", error.what()));
  }
  return true;
}

bool may_start_after(const Scheduler& scheduler, const OwnJob& job, const Words& folders) {
  Chain chain = Chain::load(job.folder);
  if (chain.restarts > 0) return true;
  Words ids;
  try {
    for (const std::string& folder : folders) append(ids, jobs_to_outlast(scheduler, folder));
  } catch (const Error& error) {
    chain.abandoned = error.what();
    chain.save(job.folder);
    print_result(fmt::format("not started: {}\n", chain.abandoned));
    return false;
  }
  if (ids.empty()) return true;
  print_result(fmt::format("still waiting for {}\n", join(ids, ", ")));
  queue_again(scheduler, job, chain, ids);
  return false;
}

}  // namespace gpubatch::batch
