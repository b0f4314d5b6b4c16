#include "batch/run/submit.hpp"

#include <fmt/chrono.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "batch/job/expansion.hpp"
#include "batch/run/dependencies.hpp"
#include "batch/run/preflight.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/script.hpp"
#include "batch/script/stop_plan.hpp"
#include "core/local_time.hpp"

namespace gpubatch::batch {
namespace {

Json resolved_job(const Job& job) {
  Json points = Json::array();
  for (const Point& point : job.points) {
    Words arguments;
    for (const std::string& argument : point.arguments) {
      arguments.push_back(replaced(argument, run_folder_sign, "${GPUBATCH_RUN_DIR}"));
    }
    points.push_back({{"sweep", to_json(point.values)},
                      {"resources", to_json(point.resources.written())},
                      {"arguments", arguments},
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

void hand_over(const Job& job, const Words& scripts, const std::string& stem,
               const Dependencies& after, Draft& draft, Run& run) {
  const auto folder = std::filesystem::canonical(run.folder);
  draft.write(folder / resolved_job_file, to_text(resolved_job(job)));
  std::vector<Ticket> tickets(scripts.size());
  for (size_t part = 0; part < scripts.size(); ++part) {
    auto& path = tickets[part].script;
    path = folder / (scripts.size() == 1 ? stem + ".sh" : fmt::format("{}-{}.sh", stem, part));
    draft.write(path, scripts[part]);
    std::filesystem::permissions(path, std::filesystem::perms::owner_exec,
                                 std::filesystem::perm_options::add);
  }

  run.name = job.name;
  run.site = job.site.name;
  run.scheduler = scheduler_of(job.site.dialect);
  run.max_restarts = job.max_restarts;
  const auto scheduler = make_scheduler(run.scheduler);
  run.may_change_jobs =
      after.jobs_may_change || (job.max_restarts > 0 && scheduler->repeats_as_new_job());
  run.after = after.runs;
  run.heeds_stop = contains(scripts.front(), "heed-stop") &&
                   (job.workload.empty() || StopPlan(job, job.points.front()).takes_warning);
  run.submitted_in = folder;
  run.points.resize(job.points.size());
  const auto save = [&] {
    for (size_t part = 0; part < tickets.size(); ++part) {
      const Ticket& ticket = tickets[part];
      for (size_t i = job.parts[part].first; i <= job.parts[part].last(); ++i) {
        run.points[i] = {ticket.id, job.points[i].label(), false, ticket.cluster,
                         ticket.script.filename()};
      }
    }
    run.submitted_at = std::time(nullptr);
    run.save();
  };

  // Saved before there are ids, so that the jobs can be found even if this process is killed, and
  // so that one that starts at once does not find itself cancelled.
  draft.keep_a_copy(folder / run_file);
  save();
  try {
    scheduler->submit(tickets);
  } catch (const NoAnswer& error) {
    draft.keep();
    save();
    throw Error(fmt::format(
        "{0}\nThe job may be queued all the same, so its run is kept. If gpubatch status {1} "
        "still says lost in a few minutes, gpubatch resume {1} submits it again",
        error.what(), shell_word(run.folder.string())));
  }
  draft.keep();
  save();
}

Run submit(const Job& job, const SubmitOptions& options) {
  job.check_acceptable();
  const Dependencies after = dependencies(job, options.after);

  Draft draft;
  Run run;
  run.folder = claim_folder(draft, job.file_name(), options.folder);
  run.is_sweep = job.is_sweep;
  const Words scripts =
      render_scripts(job, {options.gpubatch, std::filesystem::canonical(run.folder), true, after});
  for (size_t i = 0; i < job.points.size(); ++i) {
    draft.make_folder(run.folder_of(i));
    preflight(job, job.points[i], run.folder_of(i),
              !after.jobs.empty() || !job.file.root["setup"].items().empty());
  }
  hand_over(job, scripts, "job", after, draft, run);
  return run;
}

}  // namespace gpubatch::batch
