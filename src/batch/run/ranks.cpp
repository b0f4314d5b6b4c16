#include "batch/run/ranks.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "core/environment.hpp"
#include "core/file.hpp"
#include "core/launcher.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// Holds an empty file STATUS.HOST.PID for each rank that has ended.
constexpr std::string_view notes_folder = ".gpubatch-ranks";
constexpr std::string_view all_stopped_note = "stopped";

/// A rank's process, and the signals that its parent takes in its place.
class RankProcess {
 public:
  explicit RankProcess(const Words& command) {
    checked(sigemptyset(&held_), "hold signals");
    for (const int signal :
         {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM}) {
      checked(sigaddset(&held_, signal), "hold signals");
    }
    if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) throw Error(errno_text());
    sigset_t former;
    checked(sigprocmask(SIG_BLOCK, &held_, &former), "hold signals");
    pid_ = checked(fork(), "start a process");
    if (pid_ > 0) return;
    try {
      checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a rank to its parent");
      checked(sigprocmask(SIG_SETMASK, &former, nullptr), "release signals");
      exec_program(command);
    } catch (const std::exception& error) {
      print_message(fmt::format("gpubatch: {}\n", error.what()));
    }
    _exit(127);
  }

  int wait() {
    // Open MPI and srun signal all of a rank's processes, and once is enough.
    const bool passes_on = !first_in_environment({"OMPI_COMM_WORLD_RANK", "SLURM_STEP_ID"});
    int status = 0;
    while (checked(waitpid(pid_, &status, WNOHANG), "wait for a rank") == 0) {
      const int signal = take_signal({1, 0});
      if (passes_on && signal > 0 && signal != SIGCHLD)
        checked(kill(pid_, signal), "signal a rank");
    }
    while (take_signal({0, 0}) > 0) continue;
    return shell_status(status);
  }

  /// Negative if none came in that time.
  int take_signal(timespec patience) {
    const int signal = sigtimedwait(&held_, nullptr, &patience);
    if (signal < 0 && errno != EAGAIN && errno != EINTR) checked(signal, "wait for a signal");
    was_told_to_end_ = was_told_to_end_ || signal == SIGTERM || signal == SIGINT;
    return signal;
  }

  [[nodiscard]] bool was_told_to_end() const { return was_told_to_end_; }

 private:
  sigset_t held_{};
  pid_t pid_ = 0;
  bool was_told_to_end_ = false;
};

/// As the launcher says, since a site's own may start fewer than the job has.
size_t launched_ranks(size_t asked) {
  const auto said =
      first_in_environment({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"});
  if (said) return parse_count(*said);
  return launched_by_mpi() ? asked : 1;
}

size_t count_notes(const std::filesystem::path& notes) {
  return static_cast<size_t>(std::distance(std::filesystem::directory_iterator(notes), {}));
}

}  // namespace

int run_rank(const std::filesystem::path& folder, size_t ranks, const Words& command) {
  RankProcess rank(command);
  const int status = rank.wait();
  if (rank.was_told_to_end()) return status;
  try {
    const auto notes = folder / notes_folder;
    std::filesystem::create_directory(notes);
    File::open_for_update(notes / fmt::format("{}.{}.{}", status, host_name(), getpid()));
    if (status != stopped_status) return status;
    while (count_notes(notes) < launched_ranks(ranks)) {
      rank.take_signal({0, 250'000'000});
      if (rank.was_told_to_end()) return 128 + SIGTERM;
    }
    File::open_for_update(notes / all_stopped_note);
  } catch (const std::exception& error) {
    print_message(fmt::format("gpubatch: cannot note how a rank ended: {}\n", error.what()));
  }
  return status;
}

std::optional<int> take_status_of_ranks(const std::filesystem::path& folder) {
  refresh_folder(folder);
  const auto notes = folder / notes_folder;
  std::map<std::filesystem::file_time_type, int> failures;
  std::optional<int> status;
  std::error_code absent;
  for (const auto& note : std::filesystem::directory_iterator(notes, absent)) {
    const std::string name = before(note.path().filename().string(), ".");
    if (name == all_stopped_note) status = stopped_status;
    if (name.empty() || !is_digit(name.front())) continue;
    const int its_status = narrow<int>(parse_count(name));
    if (its_status != 0 && its_status != stopped_status) {
      failures.emplace(note.last_write_time(absent), its_status);
    }
  }
  std::filesystem::remove_all(notes, absent);
  return failures.empty() ? status : failures.begin()->second;
}

}  // namespace gpubatch::batch
