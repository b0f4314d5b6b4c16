#include "batch/run/halt.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/run/status.hpp"
#include "batch/run/stop_request.hpp"

namespace gpubatch::batch {
namespace {

bool may_be_active(const PointStatus& point) {
  return point.active || (point.state == State::lost && point.phase == Sighting::Phase::unlisted);
}

}  // namespace

bool cancel(Run& run) {
  const RunStatus status = survey(run);
  const Run before_cancel = run;
  std::map<std::string, Ticket> jobs;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (point.state == State::complete) continue;
    if (may_be_active(point)) run.points[i].cancelled = true;
    if (may_be_active(point) || point.phase == Sighting::Phase::orphaned) {
      jobs.emplace(point.job.id, point.job);
    }
  }
  if (jobs.empty()) return false;
  // Saved first, so that whoever waits for the run does not take its end for a failure.
  run.save();
  bool was_active = status.active();
  try {
    // A job may have submitted its successor meanwhile. Any later one finds the run cancelled.
    for (size_t i = 0; i < run.points.size(); ++i) {
      const Ticket job = newest_job(run, i);
      if (!job.id.empty() && job.id != status.points[i].job.id) jobs.emplace(job.id, job);
    }
    const auto scheduler = make_scheduler(run.scheduler);
    for (const auto& job : jobs) was_active = scheduler->cancel(job.second) || was_active;
  } catch (const Error&) {
    before_cancel.save();
    throw;
  }
  if (!was_active) (run = before_cancel).save();
  return was_active;
}

bool stop(const Run& run) {
  const RunStatus status = survey(run);
  std::vector<size_t> points;
  std::set<std::string> begun;
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (point.state == State::complete || !may_be_active(point)) continue;
    points.push_back(i);
    if (point.phase != Sighting::Phase::queued) begun.insert(point.job.id);
  }
  if (!begun.empty() && !run.heeds_stop) {
    throw InputError(fmt::format(
        "{} cannot save on request: its checkpoint is off, or its script does not look for one; "
        "gpubatch cancel ends it",
        run.folder.string()));
  }
  // The queued points of a job that has begun stop as soon as they start.
  for (const size_t point : points) request_stop(run.folder_of(point));
  std::set<std::string> withdrawn;
  for (const size_t point : points) {
    const Ticket& job = status.points[point].job;
    if (begun.contains(job.id)) continue;
    note_stop_in_queue(run.folder_of(point));
    if (withdrawn.insert(job.id).second) make_scheduler(run.scheduler)->cancel(job);
  }
  return !points.empty();
}

}  // namespace gpubatch::batch
