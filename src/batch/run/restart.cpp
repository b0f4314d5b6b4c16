#include "batch/run/restart.hpp"

#include <fmt/format.h>

#include "batch/run/chain.hpp"
#include "batch/run/status.hpp"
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
  if (was_cancelled(job.folder)) scheduler.cancel(chain.job_id);
}

}  // namespace

bool restart(const Scheduler& scheduler, const OwnJob& job, size_t max_restarts) {
  if (was_cancelled(job.folder)) return false;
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
  for (const std::string& folder : folders) {
    for (const PointStatus& point : status_of(Run::load(folder)).points) {
      if (point.state == State::complete) continue;
      if (point.state != State::queued && point.state != State::running) {
        chain.abandoned = fmt::format("the state of {} is {}", folder, name_of(point.state));
        chain.save(job.folder);
        print_result(fmt::format("not started: {}\n", chain.abandoned));
        return false;
      }
      if (!is_among(point.job_id, ids)) ids.push_back(point.job_id);
    }
  }
  if (ids.empty()) return true;
  print_result(fmt::format("still waiting for {}\n", join(ids, ", ")));
  queue_again(scheduler, job, chain, ids);
  return false;
}

}  // namespace gpubatch::batch
