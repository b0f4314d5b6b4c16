#include "cli/commands.hpp"

#include <sys/prctl.h>

#include <csignal>

#include "batch/node/job_runner.hpp"
#include "batch/node/ranks.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/script/launch_plan.hpp"
#include "batch/workloads.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/options.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

using batch::Words;

/// Ranks start in the job's folder, also under a launcher that takes no variables along.
batch::Assignment assignment_in(const std::string& file) {
  return {file, environment("GPUBATCH_RUN_DIR").value_or(std::filesystem::current_path())};
}

int run_job(const std::string& file, const Words& arguments) {
  const Options options(arguments,
                        {{"Options",
                          {{"elapsed", "SECONDS", "since the script started", "0"},
                           {"launch", "", "run the job"},
                           {"failed", "STATUS", "only record that this has ended the script"},
                           {"await", "", "only check the runs that come first"}}}});
  const batch::Assignment job = assignment_in(file);
  const size_t elapsed = options.count("elapsed");
  if (options.has("await")) return batch::await_runs(job);
  if (options.has("launch")) return batch::run_job(job, elapsed);
  return batch::fail_job(job, elapsed, narrow<int>(options.count("failed")));
}

/// For the Python package. The ranks end with their caller, as when a notebook is restarted.
[[noreturn]] void become_ranks(size_t ranks, const Words& arguments) {
  if (ranks == 0) throw InputError("ranks must be at least 1");
  batch::checked(prctl(PR_SET_PDEATHSIG, SIGTERM), "watch the calling process");
  Words command = ranks > 1 ? batch::mpirun_on_this_host(ranks) : Words{};
  command.push_back(batch::own_path());
  batch::append(command, arguments);
  batch::exec_program(command);
}

}  // namespace

std::optional<int> run_script_command(const std::string& name, const Words& arguments) {
  if (name == "end-session") {
    batch::end_own_session();
    return 128 + SIGTERM;
  }
  if (arguments.empty()) return std::nullopt;
  const Words rest(arguments.begin() + 1, arguments.end());
  if (name == "run-job") return run_job(arguments.front(), rest);
  if (name == "run-rank") return batch::run_rank(assignment_in(arguments.front()), rest);
  if (name == "on-ranks") become_ranks(parse_count(arguments.front()), rest);
  return std::nullopt;
}

}  // namespace gpubatch::cli
