#include "batch/run/submit.hpp"

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "batch/job/expansion.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/pack.hpp"
#include "batch/run/run.hpp"
#include "batch/run/status.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/launch_plan.hpp"
#include "batch/script/script.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {
namespace {

void add_run(const Job& job, const SubmittedRun& run, const RunStatus& status, bool may_have_failed,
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

std::string resolved_job(const Job& job, const Words& job_lines) {
  const Json source{{"text", job.file.text},
                    {"changes", job.file.changes},
                    {"site", job.site.source},
                    {"step", job.file.step},
                    {"matches", job.file.matches}};
  std::string text = to_text({{"format", run_format},
                              {"name", job.name},
                              {"file", job.file.path.string()},
                              {"site", job.site.name},
                              {"workload", job.workload.empty() ? "command" : job.workload},
                              {"modules", job.modules},
                              {"setup", job.setup},
                              {"expect", to_json(job.file.root["expect"])},
                              {"written", to_json(job.file.root)},
                              {"source", source}});
  // One point to a line, so that they are never all in memory twice.
  text.resize(text.size() - std::string_view("\n}\n").size());
  text += ",\n" + jobs_member(job_lines) + ",\n  \"points\": [";
  for (const Point& point : job.points) {
    Json entry{{"sweep", to_json(point.values)},
               {"resources", to_json(point.resources.written())},
               {"arguments", Json::array()},
               {"env", Json::object()}};
    for (const std::string& word : point.arguments)
      entry["arguments"].push_back(with_signs_named(word));
    for (const auto& [name, value] : point.env) entry["env"][name] = with_signs_named(value);
    text += "\n    " + entry.dump(-1, ' ', false, Json::error_handler_t::replace) + ',';
  }
  text.back() = '\n';
  return text + "  ]\n}\n";
}

/// All that a run can say before it has scripts.
void describe_run(const Job& job, const Words& job_lines, Draft& draft, SubmittedRun& run) {
  run.submitted_in = std::filesystem::canonical(run.folder);
  draft.write(run.submitted_in / resolved_job_file, resolved_job(job, job_lines));
  draft.keep_a_copy(run.submitted_in / run_file);
  run.name = job.name;
  run.site = job.site.name;
  run.scheduler = scheduler_of(job.site.dialect);
  run.is_sweep = job.is_sweep;
  run.max_restarts = job.max_restarts;
  run.retries = job.retries;
  run.points.resize(job.points.size());
  for (size_t i = 0; i < job.points.size(); ++i) run.points[i].label = job.points[i].label();
}

void write_pack_lists(const Job& job, const std::filesystem::path& gpubatch, Draft& draft,
                      SubmittedRun& run) {
  if (!job.pack) return;
  const Values shared = shared_env(job.points);
  for (const auto& pack : job.layout.packs) {
    draft.write(job_folder(job, run.submitted_in, pack.first) / points_file,
                pack_list_text(job, pack.first, gpubatch, shared));
    run.packs = pack.first + 1;
  }
}

void save_handles(const Job& job, const std::vector<JobHandle>& handles, SubmittedRun& run) {
  for (size_t i = 0; i < handles.size(); ++i) {
    const Part& part = job.layout.parts[i];
    const std::string script = handles[i].script.filename();
    for (size_t number = part.first; number <= part.last(); ++number) {
      for (const size_t point : job.layout.points_of(number)) {
        run.points[point] = {handles[i].id, std::move(run.points[point].label),
                             false,         handles[i].cluster,
                             script,        job.pack ? std::optional(number) : std::nullopt,
                             part.offset};
      }
    }
  }
  run.submitted_at = std::time(nullptr);
  run.save();
}

/// Cancels the steps that were queued before one was refused, and removes what they wrote.
void take_back(std::span<SubmittedRun> steps) {
  for (; !steps.empty(); steps = steps.first(steps.size() - 1)) {
    SubmittedRun& step = steps.back();
    try {
      cancel(step, survey(step));
      std::filesystem::remove_all(step.folder);
    } catch (const std::exception& error) {
      print_message(fmt::format("gpubatch: {} may still be queued: {}\n", step.folder.string(),
                                error.what()));
    }
  }
}

}  // namespace

Dependencies dependencies(const Job& job, const Words& folders, const Words& steps) {
  std::vector<SubmittedRun> runs;
  for (const std::string& folder : folders) {
    for (const std::string& run : runs_of(folder)) runs.push_back(SubmittedRun::load(run));
  }
  const size_t first_step = runs.size();
  for (const std::string& step : steps) runs.push_back(SubmittedRun::load(step));
  StatusQuery query(runs, StatusQuery::Reach::own_jobs);
  Dependencies after;
  for (size_t i = 0; i < runs.size(); ++i)
    add_run(job, runs[i], query.status_of(runs[i]), i >= first_step, after);
  return after;
}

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

void hand_over(const Job& job, const std::filesystem::path& gpubatch, const Dependencies& after,
               Draft& draft, SubmittedRun& run) {
  const auto folder = std::filesystem::canonical(run.folder);
  const std::vector<Script> scripts = render_scripts(job, {gpubatch, folder, true, after});
  Words job_lines;
  for (const Script& script : scripts) append(job_lines, script.job_lines);
  // While one point is resumed, the others may still be queued, and need their lines.
  if (run.resumes > 0 && scripts.size() == 1 && job.layout.parts.front().count == 1)
    append(job_lines, job_lines_in(folder / resolved_job_file));
  describe_run(job, job_lines, draft, run);
  if (!job.secrets.empty()) {
    draft.keep_a_copy(folder / secrets_file);
    save_secrets(folder, job.secrets);
  }
  write_pack_lists(job, gpubatch, draft, run);
  const std::string stem = run.resumes > 0 ? fmt::format("resume-{}", run.resumes) : "job";
  std::vector<JobHandle> handles(scripts.size());
  for (size_t part = 0; part < scripts.size(); ++part) {
    auto& path = handles[part].script;
    path = folder / (scripts.size() == 1 ? stem + ".sh" : fmt::format("{}-{}.sh", stem, part));
    handles[part].subjects = scripts[part].subjects;
    draft.write(path, scripts[part].text);
    std::filesystem::permissions(path, std::filesystem::perms::owner_exec,
                                 std::filesystem::perm_options::add);
  }

  run.may_change_jobs = run.may_change_jobs || after.jobs_may_change ||
                        (job.max_restarts + job.retries > 0 && job.site.traits.needs_successor());
  run.after = after.runs;
  run.heeds_stop = job.workload.empty() || StopPlan(job, job.points.front()).takes_warning;

  // Saved before there are ids, so that the jobs can be found even if this process is killed, and
  // so that one that starts at once does not find itself cancelled.
  save_handles(job, handles, run);
  try {
    make_scheduler(run.scheduler)->submit(handles);
  } catch (const NoAnswer& error) {
    draft.keep();
    save_handles(job, handles, run);
    const auto whole = job.file.step.empty() ? run.folder : run.folder.parent_path();
    throw NoAnswer(fmt::format(
        "{0}\nThe job may be queued all the same, so its run is kept. If gpubatch status {1} "
        "still says lost in a few minutes, gpubatch resume {1} submits it again",
        error.what(), shell_word(whole.string())));
  }
  draft.keep();
  save_handles(job, handles, run);
}

Words earlier_runs(const Job& job, const std::filesystem::path& folder) {
  Words runs;
  for (const std::string& step : job.file.after) {
    runs.push_back(std::filesystem::canonical(folder).parent_path() / step);
  }
  return runs;
}

SubmittedRun submit(const Job& job, const SubmitOptions& options) {
  check_acceptable({&job, 1});
  const Dependencies after = dependencies(job, options.after);
  Draft draft;
  SubmittedRun run;
  run.folder = claim_folder(draft, job.file_name(), options.folder);
  run.warnings = prepare(job, std::filesystem::canonical(run.folder), !after.runs.empty(), draft);
  hand_over(job, options.gpubatch, after, draft, run);
  return run;
}

std::filesystem::path submit_steps(std::span<const Job> steps, const SubmitOptions& options) {
  check_acceptable(steps);
  const Job& first = steps.front();
  const bool waits = !dependencies(first, options.after).runs.empty();
  Draft draft;
  Pipeline pipeline{{}, first.name.substr(0, first.name.rfind('.')), {}};
  pipeline.folder = claim_folder(draft, fit_for_a_file(pipeline.name), options.folder);
  std::vector<SubmittedRun> runs(steps.size());
  for (size_t i = 0; i < steps.size(); ++i) {
    const Job& step = steps[i];
    pipeline.steps.push_back(step.file.step);
    draft.make_folder(runs[i].folder = pipeline.folder / step.file.step);
    const auto folder = std::filesystem::canonical(runs[i].folder);
    render_scripts(step, {options.gpubatch, folder, true, {}});  // for what it refuses
    runs[i].warnings = prepare(step, folder, waits || !step.file.after.empty(), draft);
    // Now, so that `resume` can go on if this process does not come to the step.
    describe_run(step, {}, draft, runs[i]);
    runs[i].save();
  }
  draft.write(pipeline.folder / pipeline_file, pipeline.text());

  for (size_t i = 0; i < steps.size(); ++i) {
    try {
      const Words earlier = earlier_runs(steps[i], runs[i].folder);
      Draft own;
      hand_over(steps[i], options.gpubatch,
                dependencies(steps[i], earlier.empty() ? options.after : Words{}, earlier), own,
                runs[i]);
    } catch (const NoAnswer&) {
      draft.keep();
      throw;
    } catch (const Error&) {
      take_back(std::span(runs).first(i));
      throw;
    }
  }
  draft.keep();
  return pipeline.folder;
}

}  // namespace gpubatch::batch
