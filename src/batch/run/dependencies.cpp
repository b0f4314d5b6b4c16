#include "batch/run/dependencies.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/run/pipeline.hpp"
#include "batch/run/status.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

namespace {

void add_run(const Job& job, const std::string& folder, bool may_have_failed, Dependencies& after) {
  const Run run = Run::load(folder);
  const RunStatus status = status_of(run);
  if (status.deciding().state == State::complete) return;
  const std::string path = std::filesystem::canonical(folder);
  if (is_among(path, after.runs)) return;
  std::set<std::string> named(after.jobs.begin(), after.jobs.end());
  for (size_t i = 0; i < run.points.size(); ++i) {
    const PointStatus& point = status.points[i];
    if (point.state == State::complete) continue;
    if (point.has_ended() && !may_have_failed) {
      throw InputError(fmt::format("the state of {} is {}, so a job after it would never start",
                                   run.folder_of(i).string(), name_of(point.state)));
    }
    if (run.scheduler != scheduler_of(job.site.dialect)) {
      throw InputError(fmt::format("{} runs on {}, which site {} cannot wait for", folder,
                                   run.scheduler, job.site.name));
    }
    const std::string& name = run.scheduler == "local" ? path : point.job.id;
    const bool can_wait = run.scheduler == "local" || !point.has_ended();
    if (can_wait && named.insert(name).second) after.jobs.push_back(name);
  }
  after.runs.push_back(path);
  after.jobs_may_change = after.jobs_may_change || run.may_change_jobs;
}

}  // namespace

Dependencies dependencies(const Job& job, const Words& folders, const Words& steps) {
  Dependencies after;
  for (const std::string& folder : folders) {
    for (const std::string& run : runs_of(folder)) add_run(job, run, false, after);
  }
  for (const std::string& step : steps) add_run(job, step, true, after);
  return after;
}

bool is_complete(const Run& run) {
  for (size_t i = 0; i < run.points.size(); ++i) {
    refresh_folder(run.folder_of(i));
    const auto verdict = read_verdict(run.folder_of(i));
    if (!verdict || verdict->status != "complete") return false;
  }
  return true;
}

std::string failed_dependency(const Run& run) {
  for (const std::string& folder : run.after) {
    if (!stamp_of(std::filesystem::path(folder) / run_file)) continue;
    const Run other = Run::load(folder);
    if (other.submitted_at > run.submitted_at || !is_complete(other)) return folder;
  }
  return "";
}

}  // namespace gpubatch::batch
