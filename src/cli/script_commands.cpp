#include "cli/script_commands.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>

#include <array>
#include <csignal>

#include "batch/process.hpp"
#include "batch/run/gpu_binding.hpp"
#include "batch/run/job_end.hpp"
#include "batch/run/launcher.hpp"
#include "batch/run/pack_worker.hpp"
#include "batch/run/ranks.hpp"
#include "batch/run/rendezvous.hpp"
#include "batch/run/restart.hpp"
#include "batch/run/run.hpp"
#include "batch/run/stop_request.hpp"
#include "batch/script/launch_line.hpp"
#include "batch/workloads.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/units.hpp"

namespace gpubatch::cli {
namespace {

using batch::Words;

/// Programs start in it, also under a launcher that takes no variables along.
std::filesystem::path own_folder() {
  return std::filesystem::absolute(environment("GPUBATCH_RUN_DIR").value_or("."));
}

std::filesystem::path run_folder() {
  const auto folder = environment("GPUBATCH_RUN_DIR");
  if (!folder) throw InputError("this command is for job scripts, which set GPUBATCH_RUN_DIR");
  return *folder;
}

batch::OwnJob own_job(const std::string& script) {
  // A successor whose id was not noted could be neither followed nor cancelled.
  if (std::signal(SIGTERM, SIG_IGN) == SIG_ERR) throw Error(errno_text());
  return {script, run_folder()};
}

/// The arguments of a script's command, taken from the front.
class Arguments {
 public:
  Arguments(Words words, std::string usage) : words_(std::move(words)), usage_(std::move(usage)) {}

  bool take_flag(std::string_view flag) {
    const bool is_given = next_ < words_.size() && words_[next_] == flag;
    next_ += is_given ? 1 : 0;
    return is_given;
  }
  const std::string& take(const Words& choices = {}) {
    if (next_ == words_.size() || (!choices.empty() && !batch::is_among(words_[next_], choices)))
      refuse();
    return words_[next_++];
  }
  size_t take_count() { return parse_count(take()); }
  /// At least one.
  Words take_rest() {
    if (next_ == words_.size()) refuse();
    return {words_.begin() + narrow<std::ptrdiff_t>(next_), words_.end()};
  }

 private:
  [[noreturn]] void refuse() const { throw InputError("usage: gpubatch " + usage_); }

  Words words_;
  std::string usage_;
  size_t next_ = 0;
};

/// Gives 127 if it cannot, as a shell does.
template <class Exec>
int become(Exec exec) {
  try {
    exec();
  } catch (const Error& error) {
    print_message(fmt::format("gpubatch: {}\n", error.what()));
  }
  return 127;
}

int become_program(const Words& command) {
  return become([&] { batch::exec_program(command); });
}

int bind_gpu(Arguments& arguments) {
  const bool node_is_shared = arguments.take_flag("--shared");
  const std::string order = arguments.take({"ascending", "descending", "all", "any"});
  const auto gpus = batch::gpus_of_this_rank(order, arguments.take_count(), node_is_shared);
  if (gpus) batch::set_variable("CUDA_VISIBLE_DEVICES", *gpus);
  return become_program(arguments.take_rest());
}

/// Becomes the program, or gives 75 if it is not to start. --pid is for one that the script has
/// started itself.
int heed_stop(Arguments& arguments) {
  if (arguments.take_flag("--pid")) {
    batch::start_stop_relay(own_folder(), narrow<pid_t>(arguments.take_count()));
    return 0;
  }
  const Words command = arguments.take_rest();
  if (batch::stop_is_requested(own_folder())) return batch::stopped_status;
  return become([&] { batch::exec_heeding_stop(own_folder(), command); });
}

int run_rank(Arguments& arguments) {
  const auto ranks =
      arguments.take_flag("once") ? std::nullopt : std::optional(arguments.take_count());
  return batch::run_rank(own_folder(), ranks, arguments.take_rest());
}

int claim_port(Arguments& arguments) {
  if (!environment("MASTER_PORT"))
    batch::set_variable("MASTER_PORT", std::to_string(batch::claim_port()));
  return become_program(arguments.take_rest());
}

int set_rank(Arguments& arguments) {
  const bool splits_gpus = arguments.take_flag("--split-gpus");
  const batch::Rendezvous rendezvous{arguments.take({"torch", "per_node"}) == "torch",
                                     arguments.take_count(), arguments.take_count(), splits_gpus};
  return become_program(batch::join_rendezvous(rendezvous, arguments.take_rest()));
}

int pass_environment(Arguments& arguments) {
  const std::string shell = arguments.take();
  return become_program(batch::with_environment_of(shell, arguments.take_rest()));
}

int pass_exports(Arguments& arguments) {
  const std::string shell = arguments.take();
  return become_program(batch::with_exports_of(shell, arguments.take_rest()));
}

int start_in(Arguments& arguments) {
  batch::enter_folder(arguments.take());
  return become_program(arguments.take_rest());
}

/// For the Python package. The ranks end with their caller, as when a notebook is restarted.
int on_ranks(Arguments& arguments) {
  const size_t ranks = arguments.take_count();
  if (ranks == 0) throw InputError("ranks must be at least 1");
  batch::checked(prctl(PR_SET_PDEATHSIG, SIGTERM), "watch the calling process");
  Words command = ranks > 1 ? batch::mpirun_on_this_host(ranks) : Words{};
  command.push_back(batch::own_path());
  batch::append(command, arguments.take_rest());
  return become_program(command);
}

int run_points(Arguments& arguments) {
  return batch::run_points(own_folder(), {arguments.take_count(), arguments.take_count(),
                                          arguments.take_count(), arguments.take_count()});
}

int end_job(Arguments& arguments) {
  const bool early = arguments.take_flag("--early");
  return batch::end_job({run_folder(), arguments.take(), early, narrow<int>(arguments.take_count()),
                         parse_real(arguments.take())});
}

// These three give 0 if the job is to run again, or may go on.

int restart_job(Arguments& arguments) {
  const auto scheduler = batch::make_scheduler(arguments.take());
  const batch::OwnJob job = own_job(arguments.take());
  return batch::restart(*scheduler, job, arguments.take_count()) ? 0 : 1;
}

int retry_job(Arguments& arguments) {
  const auto scheduler = batch::make_scheduler(arguments.take());
  const batch::OwnJob job = own_job(arguments.take());
  const batch::RetryPlan plan{arguments.take_count(), arguments.take_count(),
                              narrow<std::time_t>(arguments.take_count())};
  return batch::retry(*scheduler, job, plan) ? 0 : 1;
}

int await_runs(Arguments& arguments) {
  const auto scheduler = batch::make_scheduler(arguments.take());
  const batch::OwnJob job = own_job(arguments.take());
  return batch::may_start_after(*scheduler, job, arguments.take_rest()) ? 0 : 1;
}

struct ScriptCommand {
  std::string_view name;
  std::string_view operands;
  int (*action)(Arguments&);
};

constexpr auto script_commands = std::to_array<ScriptCommand>({
    {"await-runs", "SCHEDULER SCRIPT RUN...", await_runs},
    {"bind-gpu", "[--shared] ascending|descending|all|any GPUS COMMAND...", bind_gpu},
    {"claim-port", "COMMAND...", claim_port},
    {"end-job", "[--early] WORKLOAD|command STATUS SECONDS", end_job},
    {"heed-stop", "--pid PID | COMMAND...", heed_stop},
    {"on-ranks", "RANKS WORKLOAD ARGUMENT...", on_ranks},
    {"pass-environment", "PID MPIRUN...", pass_environment},
    {"pass-exports", "PID MPIRUN...", pass_exports},
    {"restart-job", "SCHEDULER SCRIPT MAX_RESTARTS", restart_job},
    {"retry-job", "SCHEDULER SCRIPT RETRIES MAX_RESTARTS DUE", retry_job},
    {"run-points", "NODES RANKS_PER_NODE CPUS_PER_RANK AT_ONCE", run_points},
    {"run-rank", "RANKS|once COMMAND...", run_rank},
    {"set-rank", "[--split-gpus] torch|per_node NODES RANKS_PER_NODE COMMAND...", set_rank},
    {"start-in", "FOLDER COMMAND...", start_in},
});

}  // namespace

std::optional<int> run_script_command(const std::string& name, Words arguments) {
  const auto* command = std::ranges::find(script_commands, name, &ScriptCommand::name);
  if (command == script_commands.end()) return std::nullopt;
  Arguments taken(std::move(arguments), fmt::format("{} {}", name, command->operands));
  return command->action(taken);
}

}  // namespace gpubatch::cli
