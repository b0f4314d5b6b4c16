#include "batch/run/status.hpp"

#include <fmt/format.h>

#include <array>

#include "batch/run/chain.hpp"
#include "batch/run/dependencies.hpp"
#include "batch/run/ending.hpp"
#include "batch/run/pack_status.hpp"
#include "batch/run/stop_request.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

using Phase = Sighting::Phase;

bool is_active(Phase phase) {
  return phase == Phase::queued || phase == Phase::suspended || phase == Phase::running;
}

bool is_forgotten(Phase phase) { return phase == Phase::unknown || phase == Phase::unlisted; }

PointStatus judge(const Sighting& seen, const std::optional<Verdict>& verdict, bool cancelled) {
  const bool active = is_active(seen.phase);
  if (verdict && verdict->status == "complete") return {State::complete, active, 0, ""};
  if (cancelled || seen.phase == Phase::cancelled)
    return {State::cancelled, active, {}, seen.reason};
  // A failed record may be that of an earlier try, if the scheduler has requeued the job.
  if (active) {
    return {seen.phase == Phase::running ? State::running : State::queued, true, {}, seen.reason};
  }
  if (verdict && verdict->status == "stopped") {
    return {State::stopped, false, verdict->exit_status, "the work is saved; see gpubatch resume"};
  }
  if (verdict) {
    return {State::failed, false, verdict->exit_status,
            with_cause(verdict->error, seen.phase == Phase::killed ? seen.reason : "")};
  }
  if (seen.phase == Phase::failed || seen.phase == Phase::killed) {
    return {State::failed, false, seen.exit_status, seen.reason};
  }
  return {State::lost, false, {}, "the job is gone, and left no record"};
}

/// One process runs all of a local run, so a point's files must tell how far that has come.
Sighting sight_locally(const Sighting& process, const Run& run, size_t point,
                       const std::optional<Verdict>& verdict, const Chain& chain) {
  const bool has_started = verdict || run.has_written(point, run.job_folder_of(point) / log_file);
  if (is_forgotten(process.phase)) {
    return has_started ? process : Sighting{Phase::cancelled, "it never started", {}};
  }
  if (!has_started) return {Phase::queued, "", {}};
  if (process.phase == Phase::orphaned) {
    return verdict ? process : Sighting{Phase::running, process.reason, {}};
  }
  if (!verdict) return process;
  const Run::Point& own = run.points[point];
  const bool is_last =
      std::none_of(run.points.begin() + narrow<std::ptrdiff_t>(point) + 1, run.points.end(),
                   [&](const Run::Point& later) {
                     return later.job_id == own.job_id && (!own.pack || later.pack != own.pack);
                   });
  const bool may_go_again =
      verdict->status == "stopped"
          ? run.max_restarts > 0
          : !own.pack && verdict->is_worth_a_retry() && chain.retries < run.retries;
  return !is_last && !may_go_again ? Sighting{Phase::ended, "", {}} : process;
}

/// Asks the scheduler once for each job, since one answer serves all the points of an array.
class Survey {
 public:
  explicit Survey(const Run& run) : run_(run), scheduler_(make_scheduler(run.scheduler)) {}

  RunStatus take() && {
    status_.points.reserve(run_.points.size());
    for (size_t i = 0; i < run_.points.size(); ++i) status_.points.push_back(status_of_point(i));
    return std::move(status_);
  }

 private:
  struct Answer {
    Sightings sightings;
    std::string failure;
  };

  PointStatus status_of_point(size_t point) {
    const std::optional<size_t>& pack = run_.points[point].pack;
    if (!pack) return status_of_job(point);
    if (!packs_.contains(*pack))
      packs_.emplace(*pack, PackStatus(run_, point, status_of_job(point)));
    return packs_.at(*pack).of(point);
  }

  PointStatus status_of_job(size_t point) {
    const auto folder = run_.job_folder_of(point);
    const Chain chain = Chain::load(folder);
    Ticket job = run_.ticket_of(point);
    job.id = chain.job_id.empty() ? id_of(job) : chain.job_id;
    // The scheduler is asked first: a job that ends in between has then left its record.
    const Answer& answer = answer_for(job);
    Sighting seen = answer.sightings.of(run_.index_of(point));
    auto verdict = read_verdict(folder);
    if (!verdict || verdict->status != "complete") {
      if (!is_active(seen.phase)) refresh_folder(folder);
      verdict = read_verdict(folder);
      if (Chain::load(folder) != chain) return status_of_job(point);
    }

    const bool is_pack = run_.points[point].pack.has_value();
    const bool cancelled =
        is_pack ? stop_request_in(folder) == StopRequest::cancel : run_.points[point].cancelled;
    const bool is_complete = verdict && verdict->status == "complete";
    if (run_.scheduler == "local") {
      seen = sight_locally(seen, run_, point, verdict, chain);
    } else if (!is_complete && !cancelled && answer.failure.empty()) {
      seen = with_hindsight(seen, point, job.id, verdict.has_value());
    }
    if (!answer.failure.empty() && !is_complete) seen = kept_ending(folder, job.id);
    if (!chain.abandoned.empty()) seen = {Phase::cancelled, chain.abandoned, {}};
    PointStatus status = judge(seen, verdict, cancelled);
    if (!is_complete && !cancelled && !status.active &&
        stop_request_in(folder) == StopRequest::withdrawn) {
      status = {State::stopped, false, stopped_status,
                "taken out of the queue; see gpubatch resume"};
    }
    if (job.id.empty() && status.state == State::lost) {
      status.reason = "the scheduler never confirmed the job, and does not list it";
    }
    if (status.has_failed() && chain.retries < run_.retries) {
      status.reason += verdict && !verdict->is_worth_a_retry()
                           ? "; bad usage is not retried"
                           : "; nothing was left running to retry it, so use gpubatch resume";
    }
    status.job = job;
    status.retries = chain.retries;
    status.phase = seen.phase;
    status.restarts = chain.restarts;
    const bool may_have_stopped =
        seen.phase == Phase::failed && seen.exit_status.value_or(stopped_status) == stopped_status;
    status.record_may_follow = run_.scheduler != "local" && !verdict && !cancelled &&
                               (status.state == State::lost || may_have_stopped);

    // A finished run can be read where its scheduler is not. One that stopped may be queued again.
    const bool is_final =
        verdict && (verdict->status != "stopped" || run_.max_restarts == 0) &&
        (is_pack || !verdict->is_worth_a_retry() || chain.retries >= run_.retries);
    if (!answer.failure.empty() && is_forgotten(seen.phase) && !is_final && !cancelled) {
      status_.doubt = answer.failure;
      status = {State::lost, false, {}, answer.failure, job, Phase::unlisted};
    }
    return status;
  }

  /// Adds what the run's files know of a job's end, and has them keep what the scheduler says.
  [[nodiscard]] Sighting with_hindsight(Sighting seen, size_t point, const std::string& id,
                                        bool has_record) {
    const auto folder = run_.job_folder_of(point);
    if (is_forgotten(seen.phase)) {
      if (Sighting kept = kept_ending(folder, id); kept != Sighting{}) seen = std::move(kept);
    }
    if (is_forgotten(seen.phase) && !has_record && !run_.has_written(point, folder / log_file)) {
      if (!failed_dependency_) failed_dependency_ = failed_dependency(run_);
      if (!failed_dependency_->empty()) {
        seen = {Phase::cancelled,
                fmt::format("{}, which it waited for, did not complete", *failed_dependency_),
                {}};
      }
    }
    if (!is_active(seen.phase)) {
      // Some versions of PBS give a job that they killed the status of one that was deleted.
      const std::string cause = cause_in_logs(run_, point);
      if (!cause.empty() && (seen.phase != Phase::killed || run_.scheduler != "slurm")) {
        seen = {Phase::killed, cause, seen.exit_status};
      }
    }
    if (!is_forgotten(seen.phase)) keep_ending(folder, id, seen);
    return seen;
  }

  /// Seeks the job of a submission that had no answer.
  std::string id_of(const Ticket& job) {
    if (!job.id.empty() || !job.script.has_filename()) return job.id;
    if (!found_.contains(job.script)) found_[job.script] = scheduler_->find(job.script);
    return found_[job.script];
  }

  const Answer& answer_for(const Ticket& job) {
    const auto [entry, is_new] = answers_.try_emplace(job.id + ';' + job.cluster);
    Answer& answer = entry->second;
    try {
      if (is_new && !job.id.empty()) answer.sightings = scheduler_->query(job);
    } catch (const Error& error) {
      answer.failure = error.what();
    }
    return answer;
  }

  const Run& run_;
  std::unique_ptr<Scheduler> scheduler_;
  std::map<std::string, Answer> answers_;
  std::map<std::string, std::string> found_;
  std::map<size_t, PackStatus> packs_;
  std::optional<std::string> failed_dependency_;
  RunStatus status_;
};

}  // namespace

std::string name_of(State state) {
  constexpr std::array names{"running",   "queued",  "failed",  "lost",
                             "cancelled", "stopped", "complete"};
  return names.at(static_cast<size_t>(state));
}

PointStatus RunStatus::deciding() const {
  // A pack is running also in its setup and between points.
  const auto state_of = [](const PointStatus& point) {
    return point.state == State::queued && point.phase == Phase::running ? State::running
                                                                         : point.state;
  };
  PointStatus whole = *std::ranges::min_element(points, {}, state_of);
  whole.state = state_of(whole);
  return whole;
}

bool RunStatus::active() const {
  return std::any_of(points.begin(), points.end(), [](auto& point) { return point.active; });
}

RunStatus survey(const Run& run) { return Survey(run).take(); }

RunStatus status_of(const Run& run) {
  RunStatus status = survey(run);
  if (!status.doubt.empty()) throw Error(status.doubt);
  return status;
}

Ticket newest_job(const Run& run, size_t point) {
  Ticket job = run.ticket_of(point);
  if (const Chain chain = Chain::load(run.job_folder_of(point)); !chain.job_id.empty()) {
    job.id = chain.job_id;
  }
  return job;
}

}  // namespace gpubatch::batch
