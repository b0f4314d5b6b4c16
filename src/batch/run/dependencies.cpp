#include "batch/run/dependencies.hpp"

#include <fmt/format.h>

#include "batch/run/status.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

Dependencies dependencies(const Job& job, const Words& folders) {
  Words jobs;
  Words unfinished;
  bool jobs_may_change = false;
  for (const std::string& folder : folders) {
    const Run run = Run::load(folder);
    const RunStatus status = status_of(run);
    for (size_t i = 0; i < run.points.size(); ++i) {
      const State state = status.points[i].state;
      if (state == State::complete) continue;
      if (status.points[i].has_ended()) {
        throw InputError(
            fmt::format("--after: the state of {} is {}, so this job would never start",
                        run.folder_of(i).string(), name_of(state)));
      }
      if (run.scheduler != scheduler_of(job.site.dialect)) {
        throw InputError(fmt::format("--after: {} runs on {}, which site {} cannot wait for",
                                     folder, run.scheduler, job.site.name));
      }
      const std::string path = std::filesystem::canonical(folder);
      const std::string& name = run.scheduler == "local" ? path : status.points[i].job.id;
      if (!is_among(name, jobs)) jobs.push_back(name);
      if (!is_among(path, unfinished)) unfinished.push_back(path);
      jobs_may_change = jobs_may_change || run.may_change_jobs;
    }
  }
  return {jobs, unfinished, jobs_may_change};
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
