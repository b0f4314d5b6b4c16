#include "batch/run/submit.hpp"

#include <fmt/chrono.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "batch/run/preflight.hpp"
#include "batch/run/status.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/script.hpp"
#include "core/local_time.hpp"

namespace gpubatch::batch {
namespace {

Json resolved_job(const Job& job) {
  Json points = Json::array();
  for (const Point& point : job.points) {
    points.push_back({{"sweep", to_json(point.values)},
                      {"resources", to_json(point.resources.written())},
                      {"arguments", point.arguments},
                      {"env", point.env}});
  }
  return {{"format", run_format},
          {"name", job.name},
          {"file", job.file.path.string()},
          {"site", job.site.name},
          {"workload", job.workload.empty() ? "command" : job.workload},
          {"modules", job.modules},
          {"setup", job.setup},
          {"expect", to_json(job.file.root["expect"])},
          {"points", std::move(points)},
          {"written", to_json(job.file.root)},
          {"source",
           {{"text", job.file.text}, {"changes", job.file.changes}, {"site", job.site.source}}}};
}

}  // namespace

std::filesystem::path claim_folder(Draft& draft, const std::string& name,
                                   std::filesystem::path folder) {
  if (!folder.empty()) {
    draft.make_folder(folder);
    if (!std::filesystem::is_directory(folder) || !std::filesystem::is_empty(folder)) {
      throw InputError(
          fmt::format("--run-dir: {} exists and is not an empty folder", folder.string()));
    }
    return folder;
  }
  const std::string stem = fmt::format("{}/{}-{:%Y%m%d-%H%M%S}", runs_folder, name, local_now());
  folder = stem;
  for (size_t n = 2; !draft.make_folder(folder); ++n) folder = fmt::format("{}-{}", stem, n);
  return folder;
}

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
      if (state != State::queued && state != State::running) {
        throw InputError(
            fmt::format("--after: the state of {} is {}, so this job would never start",
                        run.folder_of(i).string(), name_of(state)));
      }
      if (run.scheduler != scheduler_of(job.site.dialect)) {
        throw InputError(fmt::format("--after: {} runs on {}, which site {} cannot wait for",
                                     folder, run.scheduler, job.site.name));
      }
      const std::string path = std::filesystem::canonical(folder);
      const std::string& name = run.scheduler == "local" ? path : status.points[i].job_id;
      if (!is_among(name, jobs)) jobs.push_back(name);
      if (!is_among(path, unfinished)) unfinished.push_back(path);
      jobs_may_change = jobs_may_change || run.may_change_jobs;
    }
  }
  return {jobs, jobs_may_change ? unfinished : Words{}};
}

void hand_over(const Job& job, const Words& scripts, const std::string& stem, Draft& draft,
               Run& run) {
  const auto folder = std::filesystem::canonical(run.folder);
  draft.write(folder / resolved_job_file, to_text(resolved_job(job)));
  std::vector<std::filesystem::path> paths;
  for (const std::string& script : scripts) {
    paths.push_back(folder / (scripts.size() == 1 ? stem + ".sh"
                                                  : fmt::format("{}-{}.sh", stem, paths.size())));
    draft.write(paths.back(), script);
    std::filesystem::permissions(paths.back(), std::filesystem::perms::owner_exec,
                                 std::filesystem::perm_options::add);
  }

  const std::string scheduler = scheduler_of(job.site.dialect);
  const Words ids = make_scheduler(scheduler)->submit(paths);
  draft.keep();
  run.name = job.name;
  run.site = job.site.name;
  run.scheduler = scheduler;
  run.max_restarts = job.max_restarts;
  if (job.max_restarts > 0 && is_among(scheduler, {"pbs", "torque"})) run.may_change_jobs = true;
  run.points.resize(job.points.size());
  for (size_t part = 0; part < ids.size(); ++part) {
    for (size_t i = job.parts[part].first; i <= job.parts[part].last(); ++i) {
      run.points[i] = {ids[part], job.points[i].label()};
    }
  }
  run.save();
}

Run submit(const Job& job, const SubmitOptions& options) {
  job.check_required();
  const Dependencies after = dependencies(job, options.after);

  Draft draft;
  Run run;
  run.folder = claim_folder(draft, job.file_name(), options.folder);
  run.is_sweep = job.is_sweep;
  run.may_change_jobs = !after.chains.empty();
  const Words scripts =
      render_scripts(job, {options.gpubatch, std::filesystem::canonical(run.folder), true, after});
  for (size_t i = 0; i < job.points.size(); ++i) {
    draft.make_folder(run.folder_of(i));
    preflight(job, job.points[i], options.gpubatch, run.folder_of(i),
              !after.jobs.empty() || !job.file.root["setup"].items().empty());
  }
  hand_over(job, scripts, "job", draft, run);
  return run;
}

}  // namespace gpubatch::batch
