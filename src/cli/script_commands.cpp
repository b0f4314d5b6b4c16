#include "cli/script_commands.hpp"

#include <fmt/format.h>

#include <csignal>
#include <cstdlib>

#include "batch/process.hpp"
#include "batch/run/gpu_binding.hpp"
#include "batch/run/job_end.hpp"
#include "batch/run/ranks.hpp"
#include "batch/run/restart.hpp"
#include "batch/run/run.hpp"
#include "batch/run/stop_request.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

/// Programs start in it, also under a launcher that takes no variables along.
std::filesystem::path own_folder() {
  return std::filesystem::absolute(environment("GPUBATCH_RUN_DIR").value_or("."));
}

batch::OwnJob own_job(const std::string& script) {
  const auto folder = environment("GPUBATCH_RUN_DIR");
  if (!folder) throw InputError("this command is for job scripts, which set GPUBATCH_RUN_DIR");
  // A successor whose id was not noted could be neither followed nor cancelled.
  if (std::signal(SIGTERM, SIG_IGN) == SIG_ERR) throw Error(errno_text());
  return {script, *folder};
}

}  // namespace

void bind_gpu(std::vector<std::string> arguments) {
  const bool node_is_shared = !arguments.empty() && arguments.front() == "--shared";
  if (node_is_shared) arguments.erase(arguments.begin());
  if (arguments.size() < 3 ||
      !batch::is_among(arguments[0], {"ascending", "descending", "all", "any"})) {
    throw InputError(
        "usage: gpubatch bind-gpu [--shared] ascending|descending|all|any GPUS PROGRAM "
        "[ARGUMENT]...");
  }
  const auto gpus =
      batch::gpus_of_this_rank(arguments[0], parse_count(arguments[1]), node_is_shared);
  if (gpus && setenv("CUDA_VISIBLE_DEVICES", gpus->c_str(), 1) != 0) throw Error(errno_text());
  batch::exec_program({arguments.begin() + 2, arguments.end()});
}

int heed_stop(const std::vector<std::string>& arguments) {
  if (arguments.empty())
    throw InputError("usage: gpubatch heed-stop --pid PID | PROGRAM [ARGUMENT]...");
  if (arguments.size() == 2 && arguments[0] == "--pid") {
    batch::start_stop_relay(own_folder(), narrow<pid_t>(parse_count(arguments[1])));
    return 0;
  }
  if (batch::stop_is_requested(own_folder())) return batch::stopped_status;
  try {
    batch::exec_heeding_stop(own_folder(), arguments);
  } catch (const Error& error) {
    print_message(fmt::format("gpubatch: {}\n", error.what()));
    return 127;  // as from a shell that cannot run the program
  }
}

int run_rank(const std::vector<std::string>& arguments) {
  if (arguments.size() < 2)
    throw InputError("usage: gpubatch run-rank RANKS PROGRAM [ARGUMENT]...");
  return batch::run_rank(own_folder(), parse_count(arguments[0]),
                         {arguments.begin() + 1, arguments.end()});
}

int end_job(std::vector<std::string> arguments) {
  const bool early = std::erase(arguments, "--early") > 0;
  const auto folder = environment("GPUBATCH_RUN_DIR");
  if (arguments.size() != 3 || !folder) {
    throw InputError(
        "usage: GPUBATCH_RUN_DIR=DIR gpubatch end-job [--early] WORKLOAD|command STATUS SECONDS");
  }
  return batch::end_job({*folder, arguments[0], early, narrow<int>(parse_count(arguments[1])),
                         parse_real(arguments[2])});
}

int restart_job(const std::vector<std::string>& arguments) {
  if (arguments.size() != 3) {
    throw InputError("usage: gpubatch restart-job SCHEDULER SCRIPT MAX_RESTARTS");
  }
  const auto scheduler = batch::make_scheduler(arguments[0]);
  return batch::restart(*scheduler, own_job(arguments[1]), parse_count(arguments[2])) ? 0 : 1;
}

int await_runs(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3) throw InputError("usage: gpubatch await-runs SCHEDULER SCRIPT RUN...");
  const auto scheduler = batch::make_scheduler(arguments[0]);
  const batch::Words runs(arguments.begin() + 2, arguments.end());
  return batch::may_start_after(*scheduler, own_job(arguments[1]), runs) ? 0 : 1;
}

}  // namespace gpubatch::cli
