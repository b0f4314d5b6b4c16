// No scheduler: a run is a process group on this host, and its id is PID:START@HOST.

#include <fmt/format.h>

#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "batch/process.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

/// The start time tells a process from a later one with the same pid. A dead one has none.
std::string id_of_process(const std::string& pid) {
  std::string stat;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), stat);
  const auto fields = split(std::string_view(stat).substr(stat.rfind(')') + 1), ' ');
  constexpr size_t state = 1;
  constexpr size_t start_time = 20;
  const bool lives = fields.size() > start_time && fields[state] != "Z";
  return fmt::format("{}:{}@{}", pid, lives ? fields[start_time] : "", host_name());
}

bool is_alive(const std::string& id) {
  const std::string host = id.substr(id.find('@') + 1);
  if (host != host_name()) throw Error("the run was started on " + host + "; ask there");
  return !contains(id, ":@") && id_of_process(before(id, ":")) == id;
}

void signal_group(const std::string& id, int signal) {
  const auto group = narrow<pid_t>(parse_count(before(id, ":")));
  if (is_alive(id) && kill(-group, signal) != 0 && errno != ESRCH) {
    throw Error("cannot stop the run: " + errno_text());
  }
}

class LocalScheduler : public Scheduler {
 public:
  /// One shell runs them in turn, so that they do not compete for the machine.
  [[nodiscard]] Words submit(const std::vector<std::filesystem::path>& scripts) const override {
    Words command{"bash", "-c",
                  R"(trap 'exit 143' TERM; trap : USR1; for script; do "$script"; done)",
                  "gpubatch"};
    command.insert(command.end(), scripts.begin(), scripts.end());
    const int pid = start_detached(command, scripts.front().parent_path());
    Words ids(scripts.size(), id_of_process(std::to_string(pid)));
    return ids;
  }

  [[nodiscard]] Sightings query(const std::string& id) const override {
    return {{is_alive(id) ? Sighting::Phase::running : Sighting::Phase::unknown, "", {}}, {}};
  }

  void cancel(const std::string& id) const override {
    using namespace std::chrono_literals;
    signal_group(id, SIGTERM);
    const auto deadline = std::chrono::steady_clock::now() + 10s;
    while (is_alive(id) && std::chrono::steady_clock::now() < deadline) {
      std::this_thread::sleep_for(50ms);
    }
    signal_group(id, SIGKILL);
  }

  /// The script is a loop.
  [[nodiscard]] std::string repeat(const OwnJob&, Words) const override { return ""; }

 protected:
  [[nodiscard]] std::string submit_one(const std::filesystem::path& script) const override {
    return submit({script}).front();
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_local_scheduler() { return std::make_unique<LocalScheduler>(); }

}  // namespace gpubatch::batch
