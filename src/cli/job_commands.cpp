#include "cli/commands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <set>

#include "batch/run/halt.hpp"
#include "batch/run/submit.hpp"
#include "batch/script/script.hpp"
#include "cli/workload_launcher.hpp"
#include "core/encoding.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

using batch::Job;
using batch::RunStatus;
using batch::SubmittedRun;
using batch::Words;

void warn(const std::string& message) { print_message(fmt::format("warning: {}\n", message)); }

void warn_of_dry_runs(const SubmittedRun& run) {
  for (const std::string& warning : run.warnings) warn(printable(run.name + ": " + warning));
}

/// Once each, since steps share their defaults.
std::vector<Job> with_warnings_shown(std::vector<Job> jobs) {
  std::set<std::string> shown;
  for (const Job& job : jobs) {
    for (const std::string& warning : job.warnings) {
      if (shown.insert(warning).second) warn(warning);
    }
  }
  return jobs;
}

std::vector<Job> load_jobs(const Options& options) {
  auto files = batch::read_job_file(options.operands().front(), options.all("set"));
  return with_warnings_shown(batch::resolve_jobs(std::move(files), load_site(options)));
}

batch::Destination destination_of(const Job& job, const Options& options) {
  batch::Destination destination{own_path(), {}, false, {}};
  if (job.file.after.empty())
    destination.after = batch::dependencies(job, with_last_found(options.all("after")));
  if (!options.has("run-dir") && job.file.step.empty()) return destination;
  const auto folder = std::filesystem::weakly_canonical(
      std::filesystem::absolute(options.has("run-dir") ? options.text("run-dir") : "runs/RUN") /
      "");
  destination.folder = job.file.step.empty() ? folder.has_filename() ? folder : folder.parent_path()
                                             : folder / job.file.step;
  for (const std::string& step : job.file.after) {
    destination.after.runs.push_back(folder / step);
    destination.after.jobs.push_back(job.site.traits.has_queue() ? "JOB_OF_" + step
                                                                 : destination.after.runs.back());
  }
  return destination;
}

int render(const Options& options) {
  const std::vector<Job> jobs = load_jobs(options);
  Words scripts;
  for (const Job& job : jobs) {
    for (batch::Script& script : batch::render_scripts(job, destination_of(job, options)))
      scripts.push_back(std::move(script.text));
  }
  try {
    batch::check_acceptable(jobs);
  } catch (const InputError& error) {
    warn(error.what());  // It can still be given to sbatch or qsub by hand.
  }
  if (options.has("part")) {
    const size_t part = parse_count(options.text("part"));
    if (part >= scripts.size()) {
      throw InputError(fmt::format("--part must be from 0 to {}", scripts.size() - 1));
    }
    scripts = {scripts[part]};
  }
  const Job& first = jobs.front();
  if (scripts.size() > 1) {
    warn(fmt::format("this {} is {} scripts, each submitted by itself; --part N prints one",
                     first.file.step.empty() ? "sweep" : "pipeline", scripts.size()));
  }
  if (first.pack || !first.snapshot.entries.empty() || !first.file.step.empty()) {
    warn("this is only to read: pack, snapshot and steps need files that gpubatch submit writes");
  }
  for (const auto& secret : first.secrets) {
    warn(fmt::format("the script does not hold the value of {}; set it where you submit the script",
                     secret.first));
  }
  print_result(batch::join(scripts, "\n"));
  return 0;
}

int wait_if_asked(const Target& target, const Options& options) {
  if (!options.has("wait")) return 0;
  const std::vector<RunStatus> found = target.wait();
  print_message(status_table(target, found));
  return target.deciding(found).exit_status.value_or(1);
}

int submit(const Options& options) {
  const std::vector<Job> jobs = load_jobs(options);
  const batch::SubmitOptions where{own_path(), options.text("run-dir"),
                                   with_last_found(options.all("after"))};
  const Target target(jobs.front().file.step.empty() ? batch::submit(jobs.front(), where).folder
                                                     : batch::submit_steps(jobs, where));
  for (const SubmittedRun& run : target.runs) {
    print_message(fmt::format("submitted {} to {} as job {}\n", run.name, run.site,
                              run.points.front().job_id));
    warn_of_dry_runs(run);
  }
  print_result(target.folder.string() + '\n');
  return wait_if_asked(target, options);
}

Target target_of(const Options& options) {
  return Target(with_last_found(options.operands().front()));
}

int resume(const Options& options) {
  Target target = target_of(options);
  std::vector<Job> jobs;
  std::vector<size_t> resumes;
  for (const SubmittedRun& run : target.runs) {
    jobs.push_back(batch::job_of(run, options.all("set"), options.text("site")));
    resumes.push_back(run.resumes);
  }
  jobs = with_warnings_shown(std::move(jobs));
  if (!batch::resume(target.runs, jobs, target.point, own_path())) {
    print_message(target.folder.string() + " is complete already\n");
  }
  for (size_t i = 0; i < resumes.size(); ++i) {
    const SubmittedRun& run = target.runs[i];
    if (run.resumes == resumes[i]) continue;
    print_message(fmt::format("resumed {} on {}\n", run.name, run.site));
    warn_of_dry_runs(run);
  }
  print_result(target.folder.string() + '\n');
  return wait_if_asked(target, options);
}

/// From the last step back, so that none starts because an earlier one has ended.
template <class Halt>
void halt_runs(Target& target, Halt halt, std::string_view outcome) {
  batch::StatusQuery query(target.runs);
  bool was_active = false;
  for (auto run = target.runs.rbegin(); run != target.runs.rend(); ++run) {
    was_active = halt(*run, query.survey(*run), target.point) || was_active;
  }
  print_message(
      fmt::format("{} {}\n", target.folder.string(), was_active ? outcome : "has ended already"));
}

int cancel(const Options& options) {
  Target target = target_of(options);
  halt_runs(target, batch::cancel, "is cancelled");
  return 0;
}

int stop(const Options& options) {
  Target target = target_of(options);
  halt_runs(target, batch::stop, "is told to save and stop");
  return wait_if_asked(target, options);
}

}  // namespace

batch::Site load_site(const Options& options) {
  return batch::load_site(options.has("site") ? options.text("site") : batch::default_site());
}

int JobCommand::run(std::vector<std::string> arguments) const {
  if (name == "logs") std::ranges::replace(arguments, std::string("-f"), "--follow");
  const std::vector<OptionGroup> groups{{"Options", accepted}, {"Help", {help_option()}}};
  const Options options(arguments, groups);
  const std::string usage =
      fmt::format("gpubatch {} {}{}", name, operand, accepted.empty() ? "" : " [OPTION]...");
  if (options.has("help")) {
    print_result(fmt::format("Usage: {}\n  {}\n{}", usage, purpose, describe_options(groups)));
    return 0;
  }
  if ((options.operands().size() > 1 && !operand.ends_with("...")) ||
      (options.operands().empty() && !operand.starts_with('['))) {
    throw InputError("usage: " + usage);
  }
  return action(options);
}

const std::vector<JobCommand>& job_commands() {
  static const Option site{"site", "NAME|FILE", "a built-in site, or your own profile"};
  static const Option set{.name = "set",
                          .placeholder = "KEY=VALUE",
                          .help = "change the job, as in resources.nodes=4",
                          .repeats = true};
  static const Option after{.name = "after",
                            .placeholder = "RUN",
                            .help = "start only when that run has succeeded",
                            .repeats = true};
  static const Option folder{"run-dir", "DIR", "the run's folder, instead of one under runs/"};
  static const Option part{"part", "N", "only that script of a job that has several, from 0"};
  static const Option wait{"wait", "", "wait for the end, and exit as the job did"};
  static const std::vector<JobCommand> commands{
      {"render", "JOB", "print a job's script", {site, set, after, folder, part}, render},
      {"submit",
       "JOB",
       "check and submit a job, and print its run's folder",
       {site, set, after, folder, wait},
       submit},
      status_command(wait),
      logs_command(),
      {"stop", "RUN", "have a run save its work and stop", {wait}, stop},
      {"cancel", "RUN", "cancel a run, or one point", {}, cancel},
      {"resume",
       "RUN",
       "continue a run, or one point, that ended unfinished",
       {site, set, wait},
       resume},
      check_command({site, set, folder}),
      report_command(),
  };
  return commands;
}

}  // namespace gpubatch::cli
