#include "batch/run/dependencies.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/run/pipeline.hpp"
#include "batch/run/status.hpp"

namespace gpubatch::batch {

namespace {

void add_run(const Job& job, const Run& run, const RunStatus& status, bool may_have_failed,
             Dependencies& after) {
  const std::string folder = run.folder;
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
    const std::string& name = job.site.traits.has_queue() ? point.job.id : path;
    const bool can_wait = !job.site.traits.has_queue() || !point.has_ended();
    if (can_wait && named.insert(name).second) after.jobs.push_back(name);
  }
  after.runs.push_back(path);
  after.jobs_may_change = after.jobs_may_change || run.may_change_jobs;
}

}  // namespace

Dependencies dependencies(const Job& job, const Words& folders, const Words& steps) {
  std::vector<Run> runs;
  for (const std::string& folder : folders) {
    for (const std::string& run : runs_of(folder)) runs.push_back(Run::load(run));
  }
  const size_t first_step = runs.size();
  for (const std::string& step : steps) runs.push_back(Run::load(step));
  Inquiry inquiry(runs);
  Dependencies after;
  for (size_t i = 0; i < runs.size(); ++i)
    add_run(job, runs[i], inquiry.status_of(runs[i]), i >= first_step, after);
  return after;
}

}  // namespace gpubatch::batch
