#include "batch/run/pack_status.hpp"

#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "batch/run/chain.hpp"
#include "batch/run/stop_request.hpp"

namespace gpubatch::batch {

PackStatus::PackStatus(const Run& run, size_t point, PointStatus job)
    : run_(run), job_(std::move(job)) {
  if (!job_.has_ended()) return;
  refresh_folder(run.folder);
  const Json record = read_record(run.job_folder_of(point));
  const Json::json_pointer unfinished("/result/unfinished");
  has_run_all_ = record.contains(unfinished) && record[unfinished] == 0;
}

PointStatus PackStatus::of(size_t point) const {
  const auto folder = run_.folder_of(point);
  auto verdict = read_verdict(folder);
  if (!verdict && has_run_all_) {
    refresh_folder(folder);
    verdict = read_verdict(folder);
  }
  const size_t retries = run_.retries > 0 ? Chain::load(folder).retries : 0;
  PointStatus status;
  if (verdict && verdict->status == "complete") {
    status = with(State::complete, 0, "");
  } else if (run_.points[point].cancelled) {
    status = with(State::cancelled, {}, "");
  } else if (!verdict) {
    status = without_record(point);
  } else if (verdict->status == "stopped") {
    const bool goes_on = !job_.has_ended() && run_.max_restarts > 0 && !stop_is_requested(folder);
    status = goes_on
                 ? with(State::queued, {}, "")
                 : with(State::stopped, stopped_status, "the work is saved; see gpubatch resume");
  } else if (retries < run_.retries && !verdict->is_worth_a_retry()) {
    status =
        with(State::failed, verdict->exit_status, verdict->error + "; bad usage is not retried");
  } else if (retries < run_.retries && job_.state == State::running && !stop_is_requested(folder)) {
    status = with(State::running, {}, "");
  } else {
    status = with(State::failed, verdict->exit_status, verdict->error);
  }
  status.retries = retries;
  if (verdict) status.warnings = verdict->warnings;
  return status;
}

PointStatus PackStatus::with(State state, std::optional<int> exit_status,
                             std::string reason) const {
  return {state, job_.active, exit_status, std::move(reason), job_.job, job_.phase, job_.restarts};
}

PointStatus PackStatus::without_record(size_t point) const {
  const auto folder = run_.folder_of(point);
  const bool has_folder = access(folder.c_str(), F_OK) == 0;
  const bool has_started = has_folder && run_.has_written(point, folder / log_file);
  if (job_.state == State::running && has_started) return with(State::running, {}, "");
  const auto stopped = [&](const std::string& why) {
    return with(State::stopped, stopped_status,
                (has_started ? "cut short" : "not started") + why + "; see gpubatch resume");
  };
  if (has_folder && stop_request_in(folder) != StopRequest::none) return stopped("");
  if (!job_.has_ended())
    return with(State::queued, {}, job_.state == State::queued ? job_.reason : "");
  if (job_.state == State::stopped) return stopped("");
  if (has_run_all_) {
    PointStatus lost = with(State::lost, {}, "its job has run it, but it has no record");
    lost.record_may_follow = run_.has_queue();
    return lost;
  }
  const bool was_killed =
      job_.phase == Sighting::Phase::killed || job_.exit_status == 128 + SIGTERM;
  if (job_.state == State::failed && was_killed && !has_started)
    return stopped(" before its job was ended");
  return job_;
}

}  // namespace gpubatch::batch
