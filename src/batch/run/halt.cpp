#include "batch/run/halt.hpp"

#include <fmt/format.h>

#include <fstream>
#include <set>

#include "batch/run/draft.hpp"
#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"

namespace gpubatch::batch {
namespace {

bool may_be_active(const PointStatus& point) {
  return point.active || (!point.exit_status && point.phase == QueueEntry::Phase::unlisted);
}

/// The job of a pack may outlast a point by far.
bool is_going_on(const SubmittedRun& run, const RunStatus& status, size_t point) {
  const PointStatus& its = status.points[point];
  const bool is_over = run.points[point].pack && its.has_ended() && its.state != State::lost;
  return may_be_active(its) && its.state != State::complete && !is_over;
}

/// The point's job, or its element of that.
JobHandle own_job(const SubmittedRun& run, size_t point, JobHandle job) {
  const bool is_array = job.id == run.points[point].job_id &&
                        std::ranges::count(run.points, job.id, &SubmittedRun::Point::job_id) > 1;
  if (is_array) job.element = run.index_of(point);
  return job;
}

bool cancel_point(SubmittedRun& run, const RunStatus& status, size_t point) {
  if (!is_going_on(run, status, point)) return false;
  Draft draft;
  draft.keep_a_copy(run.folder / run_file);
  run.points[point].cancelled = true;
  run.save();
  if (!run.points[point].pack) {
    JobHandle job = newest_job(run, point);
    if (job.id.empty()) job = status.points[point].job;
    const bool was_known = make_scheduler(run.scheduler)->cancel(own_job(run, point, job));
    if (!was_known && !status.points[point].active) return false;
  }
  // For a job that goes on with other points, and comes to this one later.
  request_stop(run.folder_of(point), StopRequest::cancel);
  draft.keep();
  return true;
}

bool cancel_run(SubmittedRun& run, const RunStatus& status) {
  std::map<std::string, JobHandle> jobs;
  // By its first point.
  std::map<std::filesystem::path, size_t> job_folders;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (point.state == State::complete) continue;
    if (is_going_on(run, status, i)) run.points[i].cancelled = true;
    if (may_be_active(point) || point.phase == QueueEntry::Phase::orphaned) {
      jobs.emplace(point.job.id, point.job);
    }
    if (!run.points[i].pack || may_be_active(point)) job_folders.emplace(run.job_folder_of(i), i);
  }
  if (jobs.empty()) return false;
  // Saved first, so that whoever waits for the run does not take its end for a failure.
  Draft draft;
  draft.keep_a_copy(run.folder / run_file);
  run.save();
  for (const auto& [folder, point] : job_folders) {
    if (run.points[point].pack) {
      draft.keep_a_copy(folder / stop_file);
      request_stop(folder, StopRequest::cancel);
    }
    // A job may have submitted its successor meanwhile. Any later one finds the run cancelled.
    const JobHandle job = newest_job(run, point);
    if (!job.id.empty() && job.id != status.points[point].job.id) jobs.emplace(job.id, job);
  }
  bool was_active = status.active();
  const auto scheduler = make_scheduler(run.scheduler);
  for (const auto& job : jobs) was_active = scheduler->cancel(job.second) || was_active;
  if (was_active) draft.keep();
  return was_active;
}

}  // namespace

void request_stop(const std::filesystem::path& folder, StopRequest request) {
  std::filesystem::create_directory(folder);
  write_file_atomically(folder / stop_file, request == StopRequest::withdrawn ? "queued\n"
                                            : request == StopRequest::cancel  ? "cancelled\n"
                                                                              : "");
}

StopRequest stop_request_in(const std::filesystem::path& folder) {
  std::ifstream file(folder / stop_file);
  if (!file) return StopRequest::none;
  std::string word;
  file >> word;
  return word == "queued"      ? StopRequest::withdrawn
         : word == "cancelled" ? StopRequest::cancel
                               : StopRequest::stop;
}

bool stop_is_requested(const std::filesystem::path& folder) {
  refresh_folder(folder);
  return stop_request_in(folder) != StopRequest::none;
}

bool cancel(SubmittedRun& run, const RunStatus& status, std::optional<size_t> point) {
  const bool was_active = point ? cancel_point(run, status, *point) : cancel_run(run, status);
  if (!was_active) run = SubmittedRun::load(run.folder);
  return was_active;
}

bool stop(const SubmittedRun& run, const RunStatus& status, std::optional<size_t> point) {
  // Each with one of its points.
  std::map<std::filesystem::path, size_t> folders;
  std::set<std::string> begun;
  bool must_save = false;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointStatus& its = status.points[i];
    if (its.state == State::complete || !may_be_active(its)) continue;
    const bool has_begun = its.phase != QueueEntry::Phase::queued;
    if (has_begun || (point && i != *point)) begun.insert(its.job.id);
    if (point && (i != *point || !is_going_on(run, status, i))) continue;
    folders.emplace(point ? run.folder_of(i) : run.job_folder_of(i), i);
    must_save = must_save || has_begun;
  }
  if (must_save && !run.heeds_stop) {
    throw InputError(
        fmt::format("{} cannot save on request: its checkpoint is off; gpubatch cancel ends it",
                    run.folder.string()));
  }
  // The queued points of a job that goes on stop as soon as they start.
  for (const auto& entry : folders) request_stop(entry.first);
  std::set<std::string> withdrawn;
  for (const auto& entry : folders) {
    const JobHandle& job = status.points[entry.second].job;
    if (begun.contains(job.id)) continue;
    request_stop(entry.first, StopRequest::withdrawn);
    if (withdrawn.insert(job.id).second) make_scheduler(run.scheduler)->cancel(job);
  }
  return !folders.empty();
}

}  // namespace gpubatch::batch
