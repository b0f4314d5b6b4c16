#include "cli/job_commands.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/dependencies.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/resume.hpp"
#include "batch/run/submit.hpp"
#include "batch/run/watch.hpp"
#include "batch/script/script.hpp"
#include "check/expectation.hpp"
#include "cli/check_command.hpp"
#include "cli/report_command.hpp"
#include "cli/workload_launcher.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

using batch::Run;
using batch::RunStatus;
using batch::Words;

batch::Job with_warnings_shown(batch::Job job) {
  for (const std::string& warning : job.warnings)
    print_message(fmt::format("warning: {}\n", warning));
  return job;
}

batch::Job load_job(const Options& options) {
  batch::JobFile file = batch::read_job_file(options.operands().front(), options.all("set"));
  return with_warnings_shown({std::move(file), load_site(options)});
}

int render(const Options& options) {
  const batch::Job job = load_job(options);
  batch::Destination destination{
      own_path(), {}, false, batch::dependencies(job, options.all("after"))};
  if (options.has("run-dir"))
    destination.folder = std::filesystem::absolute(options.text("run-dir"));
  Words scripts = batch::render_scripts(job, destination);
  try {
    job.check_acceptable();
  } catch (const InputError& error) {
    // It can still be given to sbatch or qsub by hand.
    print_message(fmt::format("warning: {}\n", error.what()));
  }
  if (options.has("part")) {
    const size_t part = parse_count(options.text("part"));
    if (part >= scripts.size()) {
      throw InputError(fmt::format("--part must be from 0 to {}", scripts.size() - 1));
    }
    scripts = {scripts[part]};
  }
  if (scripts.size() > 1) {
    print_message(fmt::format(
        "warning: this sweep is {} scripts, each submitted by itself; --part N prints one\n",
        scripts.size()));
  }
  print_result(batch::join(scripts, "\n"));
  return 0;
}

std::vector<Words> status_rows(const Run& run, const RunStatus& status, bool with_points) {
  const batch::PointStatus& whole = status.deciding();
  std::vector<Words> rows{{run.folder, name_of(whole.state), whole.job.id,
                           run.is_sweep ? counted(run.points.size(), "point") : whole.reason}};
  for (size_t i = 0; with_points && run.is_sweep && i < run.points.size(); ++i) {
    const batch::PointStatus& point = status.points[i];
    rows.push_back({"  " + run.folder_of(i).filename().string(), name_of(point.state),
                    run.points[i].label, point.reason});
  }
  return rows;
}

/// Only `check` turns a miss into an exit status.
void warn_of_misses(const Run& run, const RunStatus& status, const batch::YamlNode& expect) {
  for (size_t i = 0; expect && i < run.points.size(); ++i) {
    if (status.points[i].state != batch::State::complete) continue;
    for (const std::string& miss : check::misses_of(expect, batch::read_record(run.folder_of(i)))) {
      print_message(fmt::format("warning: {}: expect: {}\n", run.folder_of(i).string(), miss));
    }
  }
}

/// What `submit` and `resume` do once the scheduler has the job.
int follow(const Run& run, const batch::Job& job, const Options& options) {
  print_result(run.folder.string() + '\n');
  if (!options.has("wait")) return 0;
  const RunStatus status = batch::wait_for(run.folder);
  print_message(format_table(status_rows(run, status, true)));
  warn_of_misses(run, status, job.file.root["expect"]);
  return status.exit_status();
}

int submit(const Options& options) {
  const batch::Job job = load_job(options);
  const Run run = batch::submit(job, {own_path(), options.text("run-dir"), options.all("after")});
  print_message(
      fmt::format("submitted {} to {} as job {}\n", run.name, run.site, run.points.front().job_id));
  return follow(run, job, options);
}

int resume(const Options& options) {
  Run run = Run::load(options.operands().front());
  const batch::Job job =
      with_warnings_shown(batch::job_of(run, options.all("set"), options.text("site")));
  const bool was_unfinished = batch::resume(run, job, own_path());
  print_message(was_unfinished ? fmt::format("resumed {} on {}\n", run.name, run.site)
                               : run.folder.string() + " is complete already\n");
  return follow(run, job, options);
}

int status_of_all(const Words& folders, bool as_json) {
  std::vector<Words> rows{{"RUN", "STATE", "JOB", "NOTE"}};
  Json list = Json::array();
  int exit_status = 0;
  for (const std::string& folder : folders) {
    try {
      const Run run = Run::load(folder);
      const RunStatus status = status_of(run);
      rows.push_back(status_rows(run, status, false).front());
      list.push_back(to_json(run, status));
    } catch (const Error& error) {
      print_message(fmt::format("gpubatch: {}: {}\n", folder, error.what()));
      exit_status = 1;
    }
  }
  print_result(as_json ? to_text(list) : format_table(rows));
  return exit_status;
}

int status(const Options& options) {
  if (options.operands().empty()) {
    if (options.has("wait")) throw InputError("--wait needs a RUN");
    return status_of_all(batch::list_runs(batch::runs_folder), options.has("json"));
  }
  if (const Words runs = batch::list_runs(options.operands().front());
      !runs.empty() && !options.has("wait")) {
    return status_of_all(runs, options.has("json"));
  }
  const Run run = Run::load(options.operands().front());
  const RunStatus found = options.has("wait") ? batch::wait_for(run.folder) : status_of(run);
  print_result(options.has("json") ? to_text(to_json(run, found))
                                   : format_table(status_rows(run, found, true)));
  return options.has("wait") ? found.exit_status() : 0;
}

void print_file(const std::filesystem::path& path) {
  const File file = File::open(path);
  const size_t bytes = file.stamp().bytes;
  for (size_t offset = 0; offset < bytes; offset += mib) print_result(file.read_text(offset, mib));
}

/// PBS and Torque say why they killed a job in a file of their own.
void print_logs(const std::filesystem::path& folder) {
  for (const std::string_view name : {batch::log_file, batch::scheduler_log_file}) {
    if (stamp_of(folder / name)) print_file(folder / name);
  }
}

int logs(const Options& options) {
  const std::filesystem::path folder = options.operands().front();
  // One point of a sweep.
  if (!stamp_of(folder / batch::run_file) && stamp_of(folder / batch::log_file)) {
    print_logs(folder);
    return 0;
  }
  const Run run = Run::load(folder);
  for (size_t i = 0; i < run.points.size(); ++i) {
    const auto path = run.folder_of(i) / batch::log_file;
    if (!stamp_of(path) && !stamp_of(run.folder_of(i) / batch::scheduler_log_file)) {
      print_message(fmt::format("gpubatch: {} has no log yet\n", run.folder_of(i).string()));
      continue;
    }
    if (run.is_sweep)
      print_result(fmt::format("==> {}: {} <==\n", path.string(), run.points[i].label));
    print_logs(run.folder_of(i));
  }
  return 0;
}

int cancel(const Options& options) {
  Run run = Run::load(options.operands().front());
  const bool was_active = batch::cancel(run);
  print_message(run.folder.string() + (was_active ? " is cancelled\n" : " has ended already\n"));
  return 0;
}

int stop(const Options& options) {
  const Run run = Run::load(options.operands().front());
  const bool was_active = batch::stop(run);
  print_message(run.folder.string() +
                (was_active ? " is told to save and stop\n" : " has ended already\n"));
  if (!options.has("wait")) return 0;
  const RunStatus status = batch::wait_for(run.folder);
  print_message(format_table(status_rows(run, status, true)));
  return status.exit_status();
}

}  // namespace

batch::Site load_site(const Options& options) {
  return batch::load_site(options.has("site") ? options.text("site") : batch::default_site());
}

int JobCommand::run(const std::vector<std::string>& arguments) const {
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
  static const Option part{"part", "N", "only that script of a sweep over resources, from 0"};
  static const Option wait{"wait", "", "wait for the end, and exit as the job did"};
  static const Option json{"json", "", "print JSON"};
  static const std::vector<JobCommand> commands{
      {"render", "JOB", "print a job's script", {site, set, after, folder, part}, render},
      {"submit",
       "JOB",
       "check and submit a job, and print its run's folder",
       {site, set, after, folder, wait},
       submit},
      {"status", "[RUN]", "show the state of a run, or of all under runs/", {json, wait}, status},
      {"logs", "RUN", "print a run's log", {}, logs},
      {"stop", "RUN", "have a run save its work and stop", {wait}, stop},
      {"cancel", "RUN", "cancel a run", {}, cancel},
      {"resume", "RUN", "continue a run that ended unfinished", {site, set, wait}, resume},
      check_command({site, set, folder}),
      report_command(),
  };
  return commands;
}

}  // namespace gpubatch::cli
