#include "batch/run/status.hpp"

#include <fmt/format.h>

#include <array>
#include <csignal>
#include <utility>

#include "batch/run/ending.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/pack.hpp"
#include "batch/run/restart.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

using Phase = QueueEntry::Phase;

bool is_active(Phase phase) {
  return phase == Phase::queued || phase == Phase::suspended || phase == Phase::running;
}

bool is_forgotten(Phase phase) { return phase == Phase::unknown || phase == Phase::unlisted; }

PointStatus judge(const QueueEntry& seen, const std::optional<Verdict>& verdict, bool cancelled) {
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
QueueEntry sight_locally(const QueueEntry& process, const SubmittedRun& run, size_t point,
                         const std::optional<Verdict>& verdict, const Chain& chain) {
  const bool has_started = verdict || run.has_written(point, run.job_folder_of(point) / log_file);
  if (is_forgotten(process.phase)) {
    return has_started ? process : QueueEntry{Phase::cancelled, "it never started", {}};
  }
  if (!has_started) return {Phase::queued, "", {}};
  if (process.phase == Phase::orphaned) {
    return verdict ? process : QueueEntry{Phase::running, process.reason, {}};
  }
  if (!verdict) return process;
  const SubmittedRun::Point& own = run.points[point];
  const bool is_last =
      std::none_of(run.points.begin() + narrow<std::ptrdiff_t>(point) + 1, run.points.end(),
                   [&](const SubmittedRun::Point& later) {
                     return later.job_id == own.job_id && (!own.pack || later.pack != own.pack);
                   });
  const bool may_go_again =
      verdict->status == "stopped"
          ? run.max_restarts > 0
          : !own.pack && verdict->is_worth_a_retry() && chain.retries < run.retries;
  return !is_last && !may_go_again ? QueueEntry{Phase::ended, "", {}} : process;
}

Words key_of(const std::string& scheduler, const JobHandle& job) {
  return {scheduler, job.cluster, job.id, job.folder()};
}

}  // namespace

/// Finds the state of each point of one run.
class StatusQuery::Survey {
 public:
  Survey(StatusQuery& query, const SubmittedRun& run)
      : query_(query), run_(run), scheduler_(make_scheduler(run.scheduler)) {}

  RunStatus take() && {
    status_.points.reserve(run_.points.size());
    for (size_t i = 0; i < run_.points.size(); ++i) status_.points.push_back(status_of_point(i));
    return std::move(status_);
  }

 private:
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
    JobHandle job = run_.handle_of(point);
    if (!chain.job_id.empty()) job.id = chain.job_id;
    if (query_.is_settled(folder)) {
      PointStatus status{State::complete, false, 0, "", job, Phase::ended, chain.restarts};
      status.retries = chain.retries;
      status.warnings = query_.warnings_of_complete_.at(folder);
      return status;
    }
    job.id = id_of(job);
    // The scheduler is asked first: a job that ends in between has then left its record.
    const QueueEntries& answer = query_.answer_for(run_.scheduler, job);
    QueueEntry seen = answer.of(run_.index_of(point));
    if (seen.phase == Phase::stranded) seen = clear_away(job, seen);
    auto verdict = read_verdict(folder);
    if (!verdict || verdict->status != "complete") {
      if (!is_active(seen.phase)) refresh_folder(folder);
      verdict = read_verdict(folder);
      if (Chain::load(folder) != chain) return status_of_job(point);
    }

    const bool is_unlisted = seen.phase == Phase::unlisted && !verdict;
    const bool is_pack = run_.points[point].pack.has_value();
    const bool cancelled =
        is_pack ? stop_request_in(folder) == StopRequest::cancel : run_.points[point].cancelled;
    const bool is_complete = verdict && verdict->status == "complete";
    if (!run_.has_queue()) {
      seen = sight_locally(seen, run_, point, verdict, chain);
      if (seen.phase == Phase::cancelled && !cancelled && !failed_dependency().empty())
        seen.reason = failed_dependency();
    } else if (!is_complete && !cancelled && answer.failure.empty()) {
      seen = with_hindsight(seen, point, job.id, verdict);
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
    status.phase = is_unlisted && seen.phase == Phase::cancelled ? Phase::unlisted : seen.phase;
    if (verdict) status.warnings = verdict->warnings;
    status.restarts = chain.restarts;
    const bool may_have_stopped =
        seen.phase == Phase::failed && seen.exit_status.value_or(stopped_status) == stopped_status;
    status.record_may_follow = run_.has_queue() && !verdict && !cancelled &&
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

  /// Deletes a job that can never start, as Slurm would have by itself.
  QueueEntry clear_away(const JobHandle& job, const QueueEntry& seen) {
    if (failed_dependency().empty()) return {Phase::queued, seen.reason, {}};
    try {
      if (deleted_.insert(job.id).second) scheduler_->cancel(job);
    } catch (const Error& error) {
      print_message(fmt::format("gpubatch: job {} is still held: {}\n", job.id, error.what()));
    }
    return {Phase::cancelled, failed_dependency(), {}};
  }

  /// Adds what the run's files know of a job's end, and has them keep what the scheduler says.
  [[nodiscard]] QueueEntry with_hindsight(QueueEntry seen, size_t point, const std::string& id,
                                          const std::optional<Verdict>& verdict) {
    const auto folder = run_.job_folder_of(point);
    if (is_forgotten(seen.phase)) {
      if (QueueEntry kept = kept_ending(folder, id); kept != QueueEntry{}) seen = std::move(kept);
    }
    if (seen.phase == Phase::deleted) {
      const bool had_ended =
          verdict && !verdict->terminated && verdict->exit_status != 128 + SIGTERM;
      seen.phase = had_ended ? Phase::ended : Phase::cancelled;
    }
    if (!is_active(seen.phase)) {
      const bool has_started = verdict || run_.has_written(point, folder / log_file);
      const bool has_messages = !scheduler_log(run_, point).empty();
      // Some versions of PBS give a job that they killed the status of one that was deleted.
      if (const std::string cause = cause_in_logs(run_, point); !cause.empty()) {
        if (seen.phase != Phase::killed || has_messages)
          seen = {Phase::killed, cause, seen.exit_status};
      } else if (!has_started && (is_forgotten(seen.phase) || seen.phase == Phase::cancelled) &&
                 !failed_dependency().empty()) {
        seen = {Phase::cancelled, failed_dependency(), {}};
      } else if (seen.phase == Phase::unlisted && !has_started && !has_messages) {
        return {Phase::cancelled, "it left the queue without starting", {}};
      } else if (seen.phase == Phase::unlisted && verdict && verdict->terminated && has_messages) {
        // PBS would have written why, if it had ended the job by itself.
        seen = {Phase::cancelled, "it was deleted while it ran", {}};
      }
    }
    if (!is_forgotten(seen.phase)) keep_ending(folder, id, seen);
    return seen;
  }

  /// Names a dependency that has failed, as a reason. Empty if there is none.
  std::string failed_dependency() {
    if (!failed_dependency_) failed_dependency_ = query_.failed_dependency(run_);
    return failed_dependency_->empty()
               ? ""
               : *failed_dependency_ + ", which it waited for, did not complete";
  }

  /// Seeks the job of a submission that had no answer.
  std::string id_of(const JobHandle& job) {
    if (!job.id.empty() || !job.script.has_filename()) return job.id;
    if (!found_.contains(job.script)) found_[job.script] = scheduler_->find(job.script);
    return found_[job.script];
  }

  StatusQuery& query_;
  const SubmittedRun& run_;
  std::unique_ptr<Scheduler> scheduler_;
  std::set<std::string> deleted_;
  std::map<std::string, std::string> found_;
  std::map<size_t, PackStatus> packs_;
  std::optional<std::string> failed_dependency_;
  RunStatus status_;
};

StatusQuery::StatusQuery(std::span<const SubmittedRun> runs, Reach reach) : reach_(reach) {
  for (const SubmittedRun& run : runs) add(run);
}

void StatusQuery::add(const SubmittedRun& run) {
  if (!added_.insert(std::filesystem::weakly_canonical(run.folder)).second) return;
  bool is_over = true;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const auto& pack = run.points[i].pack;
    if ((pack && i > 0 && pack == run.points[i - 1].pack) || is_settled(run.job_folder_of(i)))
      continue;
    is_over = false;
    const JobHandle job = newest_job(run, i);
    if (!job.id.empty() && answers_.try_emplace(key_of(run.scheduler, job)).second)
      unasked_[{run.scheduler, job.cluster}].push_back(job);
  }
  for (const std::string& folder : is_over || reach_ == Reach::own_jobs ? Words{} : run.after) {
    if (!added_.contains(folder) && is_submitted(folder)) add(SubmittedRun::load(folder));
  }
}

bool StatusQuery::is_settled(const std::filesystem::path& job_folder) {
  if (reach_ == Reach::complete_jobs) return false;
  if (warnings_of_complete_.contains(job_folder)) return true;
  const auto verdict = read_verdict(job_folder);
  return verdict && verdict->status == "complete" &&
         warnings_of_complete_.emplace(job_folder, verdict->warnings).second;
}

const QueueEntries& StatusQuery::answer_for(const std::string& scheduler, const JobHandle& job) {
  const auto [entry, is_new] = answers_.try_emplace(key_of(scheduler, job));
  std::optional<QueueEntries>& answer = entry->second;
  if (answer) return *answer;
  if (job.id.empty()) return answer.emplace();
  std::vector<JobHandle> jobs = std::exchange(unasked_[{scheduler, job.cluster}], {});
  if (is_new) jobs.push_back(job);
  std::vector<QueueEntries> found;
  try {
    found = make_scheduler(scheduler)->query(jobs, reach_ != Reach::own_jobs);
  } catch (const Error& error) {
    found.resize(jobs.size(), {{}, {}, error.what()});
  }
  for (size_t i = 0; i < jobs.size(); ++i) answers_[key_of(scheduler, jobs[i])] = found[i];
  return answer_for(scheduler, job);
}

std::string StatusQuery::failed_dependency(const SubmittedRun& run) {
  for (const std::string& folder : run.after) {
    if (!is_submitted(folder)) return folder;
    const SubmittedRun other = SubmittedRun::load(folder);
    if (other.resumes > 0 && other.submitted_at >= run.submitted_at) return folder;
    if (has_failed_.try_emplace(folder, false).second) {
      has_failed_[folder] = std::ranges::any_of(survey(other).points, [](const PointStatus& point) {
        return point.has_ended() && point.state != State::complete;
      });
    }
    if (has_failed_[folder]) return folder;
  }
  return "";
}

RunStatus StatusQuery::survey(const SubmittedRun& run) {
  add(run);
  return Survey(*this, run).take();
}

RunStatus StatusQuery::status_of(const SubmittedRun& run) {
  RunStatus status = survey(run);
  if (!status.doubt.empty()) throw Error(status.doubt);
  return status;
}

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

JobHandle newest_job(const SubmittedRun& run, size_t point) {
  JobHandle job = run.handle_of(point);
  if (const Chain chain = Chain::load(run.job_folder_of(point)); !chain.job_id.empty()) {
    job.id = chain.job_id;
  }
  return job;
}

}  // namespace gpubatch::batch
