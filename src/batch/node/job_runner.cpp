#include "batch/node/job_runner.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "batch/node/job_end.hpp"
#include "batch/node/ranks.hpp"
#include "batch/process.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/restart.hpp"
#include "batch/workloads.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"

namespace gpubatch::batch {
namespace {

std::unique_ptr<Scheduler> scheduler_for(const Plan& plan) {
  if (!plan.scheduler_folder.empty())
    set_variable("PATH", plan.scheduler_folder + ':' + environment("PATH").value_or(""));
  return make_scheduler(plan.scheduler);
}

OwnJob own_job(const Assignment& job) {
  const std::string name = job.folder.filename();
  const Values values{{"folder", shell_word(job.folder.string())},
                      {"point", name.substr(name.rfind('-') + 1)}};
  return {with_late_values(job.plan.successor, values), job.folder, job.plan.has_scheduler_log};
}

Words variables_to_pass() {
  Words own_to_a_node{"CUDA_VISIBLE_DEVICES",
                      "HOST",
                      "HOSTNAME",
                      "OLDPWD",
                      "PBS_MOMPORT",
                      "PBS_NODENUM",
                      "PBS_TASKNUM",
                      "PBS_VNODENUM",
                      "PWD",
                      "SHLVL",
                      "_"};
  // The scheduler's folder may exist on this node alone, unlike one that `setup` has chosen.
  if (environment("TMPDIR") == environment("GPUBATCH_NODE_TMPDIR"))
    own_to_a_node.emplace_back("TMPDIR");
  Words names;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string name = before(*variable, "=");
    if (is_word(name, "_") && !is_among(name, own_to_a_node)) names.push_back(name);
  }
  return names;
}

/// The job's launcher, told to take along the variables that do not describe this node.
Words launcher_command(const Assignment& job) {
  const Values values{{"nodefile", environment("PBS_NODEFILE").value_or("")},
                      {"workdir", job.task.workdir}};
  Words words;
  for (const std::string& word : job.plan.launcher) {
    words.push_back(with_late_values(in_folder(word, job.folder), values));
  }
  const std::string& option = job.plan.export_option;
  if (option.empty()) return words;
  const Words names = variables_to_pass();
  for (const std::string& list : option == "-x" ? names : Words{join(names, ",")}) {
    append(words, {option, list});
  }
  return words;
}

class JobRunner {
 public:
  JobRunner(const Assignment& job, size_t elapsed)
      : job_(job),
        plan_(job.plan),
        elapsed_(elapsed),
        due_(plan_.due == 0 ? 0
                            : std::time(nullptr) + narrow<std::time_t>(plan_.due) -
                                  narrow<std::time_t>(elapsed)) {}

  int run() {
    const Stopwatch stopwatch;
    std::optional<Child> child;
    std::optional<Exit> exit;
    try {
      if (!is_pack() && stop_is_requested(job_.folder)) return finish(false, {stopped_status}, 0);
      child.emplace(signals_, [words = prepare_launch(), this] {
        if (plan_.launcher.empty()) enter_folder(job_.task.workdir);
        return words;
      });
      exit = supervise(*child);
    } catch (const std::exception& error) {
      print_message(fmt::format("gpubatch: {}\n", error.what()));
      return finish(false, {1}, stopwatch.seconds());
    }
    if (!signals_.was_told_to_end()) {
      const Exit ranks = take_end_of_ranks(job_.folder, exit->status);
      return finish(false, plan_.launcher.empty() ? *exit : ranks, stopwatch.seconds());
    }
    // A KILL follows within seconds, so the retry is asked for before the program has ended.
    const int status = finish(true, {terminated_status}, stopwatch.seconds());
    while (!exit && !(exit = child->reap())) signals_.take(1);
    return status;
  }

  int finish(bool early, const Exit& exit, double seconds) {
    const Verdict verdict =
        record_end({job_.folder, is_pack() ? std::string(pack_kind) : plan_.kind, early,
                    exit.status, seconds, exit.peak_bytes},
                   plan_.expect);
    print_result(end_line(verdict));
    std::error_code next_start_will;
    std::filesystem::remove(job_.folder / repeat_file, next_start_will);
    if (!early) std::filesystem::remove_all(job_.folder / claims_folder, next_start_will);
    try {
      if (verdict.exit_status == stopped_status && !early && plan_.max_restarts > 0) {
        restart(*scheduler_for(plan_), own_job(job_), plan_.max_restarts);
      } else if (verdict.exit_status != 0) {
        retry(*scheduler_for(plan_), own_job(job_), plan_, due_);
      }
    } catch (const Error& error) {
      print_message(fmt::format("gpubatch: {}\n", error.what()));
    }
    return verdict.exit_status;
  }

 private:
  [[nodiscard]] bool is_pack() const { return plan_.at_once > 0; }

  /// Sets this process's variables, and gives the command that starts the job's.
  [[nodiscard]] Words prepare_launch() const {
    enter_folder(job_.folder);
    clear_notes_of_ranks(job_.folder);
    std::filesystem::remove_all(job_.folder / claims_folder);
    const size_t seconds = plan_.deadline > elapsed_ ? plan_.deadline - elapsed_ : 1;
    if (plan_.deadline > 0) set_variable("GPUBATCH_TIME_LIMIT", std::to_string(seconds));
    if (plan_.launcher.empty()) {
      bind_gpus(plan_);
      return job_.task.command;
    }
    if (plan_.uses_pyxis) prepare_pyxis();
    Words words = launcher_command(job_);
    const bool needs_wrapper = plan_.kind == "command" || is_pack() || !plan_.gpu_order.empty();
    append(words, needs_wrapper && !plan_.uses_pyxis ? Words{own_path(), "run-rank", job_.file}
                                                     : job_.task.command);
    if (plan_.deadline > 0 && job_.task.takes_limit)
      append(words, {"--time-limit", fmt::format("{}s", seconds)});
    return words;
  }

  void prepare_pyxis() const {
    if (!plan_.rendezvous.empty()) choose_port();
    if (plan_.gpus == 0) return;
    set_variable("NVIDIA_VISIBLE_DEVICES", "all");
    // Enroot's default leaves libcuda out. This overrides the image's own list, so it names all.
    set_environment_default("NVIDIA_DRIVER_CAPABILITIES", "all");
  }

  /// Nothing if the job is told to end, and the child does not end at once.
  std::optional<Exit> supervise(const Child& child) {
    constexpr double seconds_to_end = 0.5;
    // The workers of a pack look for a request themselves.
    bool looks_for_stop = !is_pack();
    std::optional<Stopwatch> ending;
    std::optional<Exit> exit;
    while (!(exit = child.reap()) && !(ending && ending->seconds() > seconds_to_end)) {
      int signal = signals_.take(ending ? 0.1 : 1);
      if (signal < 0 && looks_for_stop && stop_is_requested(job_.folder)) {
        signal = SIGUSR1;
        looks_for_stop = false;
      }
      // A launcher may signal all of a rank's processes, and USR1 kills the one that mounts the
      // image. A second TERM would make mpirun leave its ranks behind.
      if (signal == SIGUSR1 && plan_.uses_apptainer && !plan_.launcher.empty()) {
        warn_ranks(job_.folder);
      } else if (!ending) {
        child.pass_on(signal);
      }
      if (!ending && signals_.was_told_to_end()) ending.emplace();
    }
    if (exit) signals_.await_own(exit->status);
    while (signals_.take(0) > 0) continue;
    return exit;
  }

  HeldSignals signals_;
  const Assignment& job_;
  const Plan& plan_;
  size_t elapsed_;
  std::time_t due_;
};

}  // namespace

int run_job(const Assignment& job, size_t elapsed) { return JobRunner(job, elapsed).run(); }

int fail_job(const Assignment& job, size_t elapsed, int status) {
  return JobRunner(job, elapsed).finish(true, {status}, static_cast<double>(elapsed));
}

int await_runs(const Assignment& job) {
  return may_start_after(*scheduler_for(job.plan), own_job(job), job.plan.after) ? 0 : 1;
}

}  // namespace gpubatch::batch
