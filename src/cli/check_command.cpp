#include "cli/commands.hpp"

#include <fmt/chrono.h>

#include <ctime>
#include <nlohmann/json.hpp>

#include "batch/run/submit.hpp"
#include "check/hosts.hpp"
#include "check/results.hpp"
#include "check/runner.hpp"
#include "cli/workload_launcher.hpp"
#include "core/atomic_file.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

std::string shipped_suite() {
  const auto suite = shipped("jobs/regression");
  if (std::error_code unknown; !std::filesystem::is_directory(suite, unknown)) {
    throw InputError(fmt::format("the regression suite is not at {}; name a job file or a folder",
                                 suite.string()));
  }
  return suite;
}

check::Selection read_selection(const Options& options) {
  return {
      options.operands().empty() ? batch::Words{shipped_suite()} : options.operands(),
      load_site(options), options.all("set"),
      options.has("each-node") ? options.parsed("each-node", check::expand_hosts) : batch::Words{}};
}

std::optional<check::Baseline> read_baseline(const Options& options) {
  options.require_companion("tolerance", "baseline");
  if (!options.has("baseline")) return std::nullopt;
  constexpr double usual_tolerance = 0.1;
  const double tolerance = options.has("tolerance")
                               ? options.parsed("tolerance", check::parse_tolerance)
                               : usual_tolerance;
  return options.parsed(
      "baseline", [&](const std::string& folder) { return check::Baseline(folder, tolerance); });
}

check::RunOptions read_run_options(const Options& options, const batch::Site& site) {
  check::RunOptions run;
  run.gpubatch = own_path();
  // With no scheduler to keep them apart, jobs would spoil each other's rates.
  if (!site.traits.has_queue()) run.parallel = 1;
  if (options.has("parallel")) run.parallel = options.count("parallel", 1);
  if (options.has("timeout")) run.timeout = options.parsed("timeout", parse_duration);
  if (run.timeout == 0) throw InputError("--timeout must be more than zero");
  run.baseline = read_baseline(options);
  return run;
}

/// A baseline for other jobs would let every rate pass.
void require_a_match(const check::Baseline& baseline, const std::vector<check::Trial>& trials) {
  bool any_job_runs = false;
  for (const check::Trial& trial : trials) {
    any_job_runs = any_job_runs || trial.job;
    for (const check::Case& each : trial.cases) {
      if (baseline.covers(each)) return;
    }
  }
  if (!any_job_runs) return;
  throw InputError(fmt::format(
      "--baseline: {} has rates for none of these jobs; their names and sweep values must match",
      baseline.folder().string()));
}

std::filesystem::path make_folder(const Options& options) {
  batch::Draft draft;
  auto folder = batch::claim_folder(draft, "check", options.text("run-dir"));
  // Only now, since the file may be meant for that folder.
  if (options.has("junit")) {
    options.parsed("junit", [](const std::string& path) { require_writable(path); });
  }
  draft.keep();
  return folder;
}

int run_check(const Options& options) {
  const check::Selection selection = read_selection(options);
  check::RunOptions run = read_run_options(options, selection.site);
  std::vector<check::Trial> trials = check::plan_trials(selection);
  if (run.baseline) require_a_match(*run.baseline, trials);
  run.folder = make_folder(options);
  print_message(fmt::format("checking {} on {}, in {}\n", counted(trials.size(), "job"),
                            selection.site.name, run.folder.string()));

  const check::Interruption interruption;
  const Stopwatch stopwatch;
  check::Results results;
  results.folder = run.folder;
  results.site = selection.site.name;
  results.started = fmt::format("{:%FT%T}", fmt::gmtime(std::time(nullptr)));
  results.baseline = run.baseline ? &*run.baseline : nullptr;
  results.cases = check::run_trials(std::move(trials), run, interruption);
  results.seconds = stopwatch.seconds();

  write_file_atomically(results.folder / check::results_file, to_text(to_json(results)));
  if (options.has("junit")) write_file_atomically(options.text("junit"), to_junit(results));
  print_result(to_table(results));
  return static_cast<int>(count_failures(results.cases) > 0 ? ExitStatus::check_failed
                                                            : ExitStatus::done);
}

}  // namespace

JobCommand check_command(std::vector<Option> shared) {
  shared.insert(
      shared.end(),
      {{"junit", "FILE", "also write the verdicts as JUnit XML"},
       {"baseline", "RUN", "fail a case whose rates fell since that run or check"},
       {"tolerance", "SHARE", "how far a rate may fall; 10% by default"},
       {"each-node", "HOSTS", "run every job on each of these, as in 'gpu[01-64]'"},
       {"timeout", "TIME", "cancel and fail what has not ended by then"},
       {"parallel", "N", "the most jobs submitted at once; all by default, but 1 on local"}});
  return {"check", "[JOB|DIR]...", "run jobs, or the regression suite, and judge their results",
          std::move(shared), run_check};
}

}  // namespace gpubatch::cli
