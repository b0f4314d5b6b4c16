#include "batch/node/ranks.hpp"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <unistd.h>

#include "batch/node/job_end.hpp"
#include "batch/process.hpp"
#include "batch/run/halt.hpp"
#include "batch/run/pack.hpp"
#include "batch/run/restart.hpp"
#include "batch/run/run.hpp"
#include "core/cores.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/stopwatch.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// Deals the positions of a list to the ranks on all nodes. Whoever makes the file N has position
/// N: that is atomic on every shared file system, which locks are not.
class Claims {
 public:
  explicit Claims(const std::filesystem::path& pack) : folder_(pack / claims_folder) {
    std::filesystem::create_directory(folder_);
  }

  std::optional<size_t> take(size_t size) {
    for (; next_ < size; ++next_) {
      // The claims have no gaps, so those of many other ranks can be leapt over.
      for (size_t leap = 1; access(path_of(next_ + leap - 1).c_str(), F_OK) == 0; leap *= 2)
        next_ += leap;
      if (next_ >= size) break;
      const File made(open(path_of(next_).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666),
                      "");
      if (made.descriptor() >= 0) return next_++;
      if (errno != EEXIST) checked(made.descriptor(), "claim a point");
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] std::filesystem::path path_of(size_t position) const {
    return folder_ / std::to_string(position);
  }

  std::filesystem::path folder_;
  size_t next_ = 0;
};

/// Unless the launcher has given each rank its cores already, or there are too few to go round.
void keep_to_own_cores(size_t slots, size_t cpus, size_t local) {
  const Cores cores = allowed_cores();
  if (cores.size() < slots * cpus) return;
  const Range own = even_share({0, cores.size()}, slots, local);
  const auto share = std::span(cores).subspan(own.first, own.count);
  bind_to({share.begin(), share.end()});
}

/// Whether a variable would make a program take itself for one rank of a launch.
bool ties_to_launcher(const std::string& name) {
  const auto starts_with_any = [&](std::initializer_list<std::string_view> prefixes) {
    return std::ranges::any_of(prefixes, [&](auto prefix) { return name.starts_with(prefix); });
  };
  if (starts_with_any({"OMPI_MCA_ess", "OMPI_MCA_orte", "OMPI_MCA_pmix", "OMPI_MCA_plm",
                       "OMPI_MCA_initial_wdir"})) {
    return true;
  }
  // The rest of these are the user's settings.
  if (starts_with_any({"OMPI_MCA_", "OMPI_ALLOW_"})) return false;
  return starts_with_any({"OMPI_", "PMIX_", "PMI_", "PALS_", "MPI_LOCAL", "SLURM_STEP", "SLURM_PMI",
                          "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_NTASKS",
                          "SLURM_NPROCS"});
}

bool handles_usr1(pid_t pid) {
  std::ifstream status(fmt::format("/proc/{}/status", pid));
  std::uint64_t caught = 0;
  for (std::string word; status >> word;) {
    if (word == "SigCgt:") status >> std::hex >> caught;
  }
  return (caught >> (SIGUSR1 - 1) & 1U) != 0;
}

File open_log(const std::filesystem::path& path) {
  const int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC;
  return {checked(open(path.c_str(), flags, 0666), "open a point's log"), path};
}

void add_to(const File& log, std::string_view lines) { log.write_text(log.stamp().bytes, lines); }

class Worker {
 public:
  explicit Worker(const Assignment& pack) : pack_(pack), folder_(pack.folder), list_(pack.folder) {
    if (const auto limit = environment("GPUBATCH_TIME_LIMIT")) limit_ = parse_real(*limit);
  }

  int work() {
    Claims claims(folder_);
    while (may_start()) {
      const auto position = claims.take(list_.size);
      if (!position) break;
      if (const PackedPoint point = list_.read(*position); is_unfinished(point.folder)) run(point);
    }
    return signals_.was_told_to_end() ? terminated_status : 0;
  }

 private:
  /// Not if a point as long as the longest so far would pass the limit.
  bool may_start() {
    while (take_signal(0) > 0) continue;
    is_stopping_ = is_stopping_ || stop_is_requested(folder_) || ranks_are_warned(pack_);
    return !is_stopping_ && !signals_.was_told_to_end() &&
           (!limit_ || clock_.seconds() + longest_ < *limit_);
  }

  int take_signal(double patience) {
    const int signal = signals_.take(patience);
    is_stopping_ = is_stopping_ || signal == SIGUSR1;
    return signal;
  }

  void run(const PackedPoint& point) {
    std::filesystem::create_directory(point.folder);
    for (const auto& [name, target] : list_.links) {
      std::filesystem::remove(point.folder / name);
      std::filesystem::create_symlink(target, point.folder / name);
    }
    const File log = open_log(point.folder / log_file);
    Chain chain = Chain::load(point.folder);
    std::filesystem::remove(point.folder / record_file);
    do {
      const auto verdict = try_once(point, log);
      if (!verdict || !verdict->is_worth_a_retry() || chain.retries >= pack_.plan.retries ||
          stop_is_requested(point.folder)) {
        return;
      }
      std::filesystem::remove(point.folder / record_file);
      ++chain.retries;
      chain.save(point.folder);
      add_to(log, fmt::format("retry {} of at most {}\n", chain.retries, pack_.plan.retries));
    } while (may_start());
  }

  /// Nothing if the point was cut short with its job, and so has not failed.
  std::optional<Verdict> try_once(const PackedPoint& point, const File& log) {
    std::filesystem::remove(point.folder /
                            (pack_.plan.kind == "command" ? result_file : unjudged_file));
    add_to(log,
           fmt::format("start: {:%F %T %Z}, in {}\nhost:  {}\nGPUs:  CUDA_VISIBLE_DEVICES={}\n",
                       local_now(), folder_.filename().string(), host_name(),
                       environment("CUDA_VISIBLE_DEVICES").value_or("(unset)")));
    const Stopwatch stopwatch;
    const Exit exit = supervise(start(point, log), point.folder);
    longest_ = std::max(longest_, stopwatch.seconds());
    is_stopping_ = signals_.await_own(exit.status) || is_stopping_;
    if (exit.status != 0 &&
        (signals_.was_told_to_end() || (is_stopping_ && exit.status == 128 + SIGUSR1))) {
      add_to(log, fmt::format("end:   {:%F %T %Z}, cut short with its job\n", local_now()));
      if (pack_.plan.kind != "command") std::filesystem::remove(point.folder / record_file);
      return std::nullopt;
    }
    Verdict verdict = record_end(
        {point.folder, pack_.plan.kind, false, exit.status, stopwatch.seconds(), exit.peak_bytes},
        pack_.plan.expect);
    add_to(log, end_line(verdict));
    return verdict;
  }

  Child start(const PackedPoint& point, const File& log) {
    Task task = point.task.resolved(point.folder, pack_.secrets);
    task.env["GPUBATCH_RUN_DIR"] = point.folder;
    task.env["GPUBATCH_RESULT"] = point.folder / result_file;
    if (!pack_.plan.rendezvous.empty()) task.env.insert({{"MASTER_ADDR", ""}, {"MASTER_PORT", ""}});
    if (limit_) {
      const std::string left = fmt::format("{:.0f}", std::max(*limit_ - clock_.seconds(), 1.0));
      task.env["GPUBATCH_TIME_LIMIT"] = left;
      if (task.takes_limit) append(task.command, {"--time-limit", left + 's'});
    }
    return {signals_, [&] {
              redirect(log, log);
              // A group of its own, so that it can be cancelled with all that it starts.
              checked(setpgid(0, 0), "start a process group");
              for (const auto& [name, value] : task.env) set_variable(name, value);
              enter_folder(task.workdir);
              return join_rendezvous(pack_, task.command);
            }};
  }

  /// Passes on a stop, if the program can take one, and a cancel.
  Exit supervise(const Child& child, const std::filesystem::path& folder) {
    constexpr double seconds_to_end = 5;
    const auto signal_group = [&](int signal) {
      if (kill(-child.pid(), signal) != 0 && errno != ESRCH) checked(-1, "signal a point");
    };
    bool was_warned = false;
    std::optional<Stopwatch> ending;
    std::optional<Exit> exit;
    while (!(exit = child.reap())) {
      if (take_signal(1) == SIGCHLD) continue;
      is_stopping_ = is_stopping_ || ranks_are_warned(pack_);
      const bool stops = stop_is_requested(folder) || stop_is_requested(folder_) || is_stopping_;
      if (ending) {
        if (ending->seconds() > seconds_to_end) signal_group(SIGKILL);
      } else if (signals_.was_told_to_end() || stop_request_in(folder) == StopRequest::cancel) {
        signal_group(SIGTERM);
        ending.emplace();
      } else if (stops && !was_warned && handles_usr1(child.pid())) {
        child.pass_on(SIGUSR1);
        was_warned = true;
      }
    }
    if (ending) signal_group(SIGKILL);
    return *exit;
  }

  HeldSignals signals_;
  const Assignment& pack_;
  std::filesystem::path folder_;
  PackList list_;
  Stopwatch clock_;
  /// Seconds from the worker's start.
  std::optional<double> limit_;
  double longest_ = 0;
  bool is_stopping_ = false;
};

}  // namespace

int run_points(const Assignment& pack) {
  Worker worker(pack);
  const Plan& plan = pack.plan;
  const size_t hosts = plan.is_local ? 1 : plan.nodes;
  const size_t slots = plan.nodes * plan.ranks_per_node / hosts;
  const size_t rank = launcher_rank().value_or(0);
  const size_t local = local_rank().value_or(rank) % slots;
  // Counted across the nodes first, so that a few points use them all.
  if (local * hosts + rank / slots >= plan.at_once) return 0;
  keep_to_own_cores(slots, plan.cpus_per_rank, local);
  // Each point is a program by itself, also to its MPI.
  hide_variables(ties_to_launcher);
  return worker.work();
}

}  // namespace gpubatch::batch
