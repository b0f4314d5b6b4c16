#include "cli/script_commands.hpp"

#include <csignal>
#include <cstdlib>

#include "batch/process.hpp"
#include "batch/run/gpu_binding.hpp"
#include "batch/run/job_end.hpp"
#include "batch/run/restart.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

batch::OwnJob own_job(const std::string& script) {
  const auto folder = environment("GPUBATCH_RUN_DIR");
  if (!folder) throw InputError("this command is for job scripts, which set GPUBATCH_RUN_DIR");
  // A successor whose id was not noted could be neither followed nor cancelled.
  if (std::signal(SIGTERM, SIG_IGN) == SIG_ERR) throw Error(errno_text());
  return {script, *folder};
}

}  // namespace

void bind_gpu(const std::vector<std::string>& arguments) {
  if (arguments.size() < 3 || !batch::is_among(arguments[0], {"ascending", "descending", "all"})) {
    throw InputError(
        "usage: gpubatch bind-gpu ascending|descending|all GPUS PROGRAM [ARGUMENT]...");
  }
  const std::string gpus = batch::gpus_of_this_rank(arguments[0], parse_count(arguments[1]));
  if (setenv("CUDA_VISIBLE_DEVICES", gpus.c_str(), 1) != 0) throw Error(errno_text());
  batch::exec_program({arguments.begin() + 2, arguments.end()});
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
