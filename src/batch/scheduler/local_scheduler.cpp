// No scheduler: a run is a session of processes on this host, and its id is PID:START@HOST.

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "batch/process.hpp"
#include "batch/run_files.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/workloads.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// A live process, as /proc shows it. A dead one has no session or start.
struct LocalProcess {
  explicit LocalProcess(std::string its_pid) : pid(std::move(its_pid)) {
    std::string stat;
    std::getline(std::ifstream("/proc/" + pid + "/stat"), stat);
    const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
    constexpr size_t state_field = 1;
    constexpr size_t session_field = 4;
    constexpr size_t start_field = 20;
    if (fields.size() <= start_field || fields[state_field] == "Z") return;
    session = fields[session_field];
    start = fields[start_field];
  }

  /// The start time tells a process from a later one with the same pid.
  [[nodiscard]] std::string id() const { return fmt::format("{}:{}@{}", pid, start, host_name()); }

  [[nodiscard]] bool works_in(const std::string& folder) const {
    std::error_code gone;
    return (std::filesystem::read_symlink("/proc/" + pid + "/cwd", gone).string() + '/')
        .starts_with(folder + '/');
  }

  /// A script's own shell is no point's: it sets the variable after it has started.
  [[nodiscard]] bool serves_point(const std::string& folder) const {
    std::ifstream variables("/proc/" + pid + "/environ");
    for (std::string variable; std::getline(variables, variable, '\0');) {
      if (variable == "GPUBATCH_RUN_DIR=" + folder) return true;
    }
    return false;
  }

  std::string pid;
  std::string session;
  std::string start;
};

bool leader_lives(const JobHandle& handle) {
  const std::string host = handle.id.substr(handle.id.find('@') + 1);
  if (host != host_name()) throw Error("the run was started on " + host + "; ask there");
  return !contains(handle.id, ":@") && LocalProcess(before(handle.id, ":")).id() == handle.id;
}

/// The run's session, which holds the ranks too: launchers give them process groups of their own.
/// The calling process is left out.
std::vector<LocalProcess> processes_of(const JobHandle& handle) {
  const std::string leader = before(handle.id, ":");
  const bool is_led = leader_lives(handle);
  if (!is_led && !LocalProcess(leader).start.empty()) return {};
  const std::string own_pid = std::to_string(getpid());
  std::vector<LocalProcess> members;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string pid = entry.path().filename();
    if (!is_digit(pid.front()) || pid == own_pid) continue;
    // A leader that was forked a moment ago may not have made its session yet.
    if (LocalProcess process(pid); process.session == leader || (is_led && pid == leader))
      members.push_back(std::move(process));
  }
  // Without its leader, a session could be a later one with the same number.
  const auto is_ours = [&](const LocalProcess& member) { return member.works_in(handle.folder()); };
  if (!is_led && std::ranges::none_of(members, is_ours)) members.clear();
  if (!handle.element) return members;
  const std::string point = fmt::format("{}/{}{}", handle.folder(), point_prefix, *handle.element);
  std::erase_if(members, [&](const LocalProcess& member) { return !member.serves_point(point); });
  return members;
}

/// False if no process was left.
bool signal_run(const JobHandle& handle, int signal) {
  const std::vector<LocalProcess> members = processes_of(handle);
  for (const LocalProcess& member : members) {
    if (kill(narrow<pid_t>(parse_count(member.pid)), signal) != 0 && errno != ESRCH) {
      throw Error("cannot stop the run: " + errno_text());
    }
  }
  return !members.empty();
}

/// Sends TERM, then KILL to what outlasts the grace, and waits. False if no process was left.
bool end_run(const JobHandle& handle) {
  constexpr double grace_seconds = 10;
  if (!signal_run(handle, SIGTERM)) return false;
  // The wait has an end, because even KILL does not free a process from a hung file system.
  for (const Stopwatch waited; waited.seconds() < 2 * grace_seconds;) {
    if (!signal_run(handle, waited.seconds() < grace_seconds ? 0 : SIGKILL)) break;
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
  }
  return true;
}

QueueEntries sight_process(const JobHandle& handle) try {
  if (leader_lives(handle)) return {{QueueEntry::Phase::running, "", {}}};
  if (processes_of(handle).empty()) return {};
  return {{QueueEntry::Phase::orphaned, "its first process is gone, and others are left", {}}};
} catch (const Error& error) {
  return {{}, {}, error.what()};
}

class LocalScheduler : public Scheduler {
 public:
  /// One shell runs them in turn, so that they do not compete for the machine. Its pid is the one
  /// that users see, so it passes signals on. After a TERM it also ends the ranks, which mpirun
  /// leaves running if it gets that signal twice: from the shell and from `run-job`.
  void submit(std::vector<JobHandle>& handles) const override {
    Words command{"bash", "-c",
                  R"(trap 'trap "" TERM USR1; kill 0; wait; exec "$0" end-session' TERM
trap 'kill -USR1 $!' USR1
for script; do "$script" & while kill -0 $!; do wait $!; done; done)",
                  own_path()};
    for (const JobHandle& handle : handles) command.push_back(handle.script);
    const LocalProcess leader(std::to_string(start_detached(command, handles.front().folder())));
    for (JobHandle& handle : handles) handle.id = leader.id();
  }

  [[nodiscard]] std::string find(const std::filesystem::path&) const override { return ""; }

  [[nodiscard]] std::vector<QueueEntries> query(std::span<const JobHandle> handles,
                                                bool) const override {
    std::vector<QueueEntries> found;
    std::ranges::transform(handles, std::back_inserter(found), sight_process);
    return found;
  }

  bool cancel(const JobHandle& handle) const override { return end_run(handle); }

  /// The script is a loop.
  [[nodiscard]] std::string repeat(const OwnJob& job, Words, const std::string&) const override {
    File::open_for_update(job.folder / repeat_file);
    return "";
  }

 protected:
  void submit_one(JobHandle& handle) const override {
    std::vector handles{handle};
    submit(handles);
    handle = handles.front();
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_local_scheduler() { return std::make_unique<LocalScheduler>(); }

void end_own_session() { end_run({LocalProcess(std::to_string(getpid())).id()}); }

}  // namespace gpubatch::batch
