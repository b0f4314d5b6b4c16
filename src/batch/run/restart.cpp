#include "batch/run/restart.hpp"

#include <fmt/format.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "batch/run/ending.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/run.hpp"
#include "batch/run/watch.hpp"
#include "core/atomic_file.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

/// A script that was submitted by hand belongs to no run.
bool was_cancelled(const std::filesystem::path& folder) {
  if (stop_is_requested(folder) && stop_request_in(folder) == StopRequest::cancel) return true;
  for (const auto& candidate : {folder, folder.parent_path()}) {
    if (!stamp_of(candidate / run_file)) continue;
    const SubmittedRun run = SubmittedRun::load(candidate);
    for (size_t i = 0; i < run.points.size(); ++i) {
      if (run.folder_of(i) == folder) return run.points[i].cancelled;
    }
  }
  return false;
}

void queue_again(const Scheduler& scheduler, const OwnJob& job, Chain chain, const Words& after) {
  chain.job_id = scheduler.repeat(job, after, scheduler_log_of_try(chain.retries));
  if (chain.job_id.empty()) return;
  chain.save(job.folder);
  print_result(fmt::format("next:  job {}\n", chain.job_id));
  // `cancel` marks the run and then reads the chain, so one of us sees what the other wrote.
  if (was_cancelled(job.folder)) scheduler.cancel({chain.job_id});
}

/// The jobs that a run goes on in: none if it is complete. Throws if it has ended otherwise.
Words jobs_to_outlast(const OwnJob& job, const std::string& folder) {
  const SubmittedRun run = SubmittedRun::load(folder);
  const RunStatus status = survey(run);
  Words ids;
  bool is_unsettled = !status.doubt.empty();
  for (size_t i = 0; status.doubt.empty() && i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (!point.has_ended()) {
      if (!is_among(point.job.id, ids)) ids.push_back(point.job.id);
    } else if (point.record_may_follow && run.has_written(i, run.job_folder_of(i) / log_file)) {
      is_unsettled = true;
    } else if (point.state != State::complete) {
      throw Error(fmt::format("the state of {} is {}", folder, name_of(point.state)));
    }
  }
  if (ids.empty() ? !is_unsettled : !job.successor.empty()) return ids;
  const State state = wait_for(folder).deciding().state;
  if (state == State::complete) return {};
  throw Error(fmt::format("the state of {} is {}", folder, name_of(state)));
}

/// Runs the job again if the `count` of its chain is below `most`. `noun` is what that counts.
bool go_again(const Scheduler& scheduler, const OwnJob& job, size_t Chain::*count, size_t most,
              std::string_view noun) {
  if (was_cancelled(job.folder) || stop_is_requested(job.folder)) return false;
  const Chain so_far = Chain::load(job.folder);
  if (so_far.*count >= most) {
    print_result(fmt::format("no {} is left after {}\n", noun, so_far.*count));
    return false;
  }
  // Counted first, because a requeue kills this process.
  Chain chain = so_far;
  ++(chain.*count);
  chain.save(job.folder);
  print_result(fmt::format("{} {} of at most {}\n", noun, chain.*count, most));
  try {
    queue_again(scheduler, job, chain, {});
  } catch (const Error& error) {
    if (Chain::load(job.folder) == chain) so_far.save(job.folder);
    throw Error(
        fmt::format("cannot {}, so that is left to gpubatch resume: {}", noun, error.what()));
  }
  return true;
}

/// Whether its scheduler ended the job for a cause of its own, and not at someone's wish.
bool was_killed(const OwnJob& job, std::time_t due) {
  const auto messages = job.folder / scheduler_log_of_try(Chain::load(job.folder).retries);
  return (due > 0 && std::time(nullptr) >= due) || !cause_in_log(job.folder / log_file).empty() ||
         !cause_in_log(messages).empty();
}

}  // namespace

Chain Chain::load(const std::filesystem::path& folder) {
  Chain chain;
  if (!stamp_of(folder / chain_file)) return chain;
  read_run_json(folder / chain_file, [&](const Json& json) {
    chain = {json.at("restarts"), json.at("job_id"), json.at("abandoned"),
             json.value("retries", size_t{0})};
  });
  return chain;
}

void Chain::save(const std::filesystem::path& folder) const {
  write_file_atomically(folder / chain_file, to_text({{"format", run_format},
                                                      {"restarts", restarts},
                                                      {"retries", retries},
                                                      {"job_id", job_id},
                                                      {"abandoned", abandoned}}));
}

bool restart(const Scheduler& scheduler, const OwnJob& job, size_t max_restarts) {
  return go_again(scheduler, job, &Chain::restarts, max_restarts, "restart");
}

void retry(const Scheduler& scheduler, const OwnJob& job, const Plan& plan, std::time_t due) {
  // A pack that its walltime ends can go on from the points that it has finished.
  const size_t restarts = plan.at_once > 0 && !plan.is_local ? plan.max_restarts : 0;
  if (plan.retries + restarts == 0) return;
  const auto verdict = read_verdict(job.folder);
  if (verdict && verdict->status != "failed") return;
  // The points of a pack have had their own retries.
  if (const Json record = read_record(job.folder);
      verdict && record.at("workload") == pack_kind && record["result"]["unfinished"] == 0) {
    return;
  }
  const bool is_killed = was_killed(job, due);
  if ((is_killed && restarts > 0 && restart(scheduler, job, restarts)) || plan.retries == 0) return;
  if (verdict && !is_killed &&
      (!verdict->is_worth_a_retry() || verdict->exit_status == 128 + SIGTERM)) {
    return print_result(fmt::format("no retry: status {} means {}\n", verdict->exit_status,
                                    verdict->is_worth_a_retry() ? "a cancel" : "bad usage"));
  }
  go_again(scheduler, job, &Chain::retries, plan.retries, "retry");
}

bool may_start_after(const Scheduler& scheduler, const OwnJob& job, const Words& folders) {
  Chain chain = Chain::load(job.folder);
  if (chain.restarts + chain.retries > 0) return true;
  Words ids;
  try {
    for (const std::string& folder : folders) append(ids, jobs_to_outlast(job, folder));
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
