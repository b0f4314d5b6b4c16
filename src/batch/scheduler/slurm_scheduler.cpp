#include <unistd.h>

#include "batch/process.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

QueueEntry sight_in_slurm(const std::string& state, const std::string& reason) {
  using enum QueueEntry::Phase;
  const std::string both = reason.empty() ? state : state + ": " + reason;
  if (state == "RUNNING") return {running, "", {}};
  if (state == "COMPLETED") return {ended, "", {}};
  if (state == "FAILED") return {reason == "JobLaunchFailure" ? killed : failed, reason, {}};
  if (state == "CANCELLED") return {cancelled, reason, {}};
  if (state == "PENDING") return {queued, reason, {}};
  if (state.starts_with("REQUEUE") || is_among(state, {"RESV_DEL_HOLD", "SPECIAL_EXIT"})) {
    return {queued, both, {}};
  }
  if (is_among(state, {"SUSPENDED", "STOPPED"})) return {suspended, both, {}};
  const Words deaths{"TIMEOUT",   "OUT_OF_MEMORY", "NODE_FAIL",     "PREEMPTED",
                     "BOOT_FAIL", "DEADLINE",      "LAUNCH_FAILED", "RECONFIG_FAIL"};
  // The rest still hold nodes: CONFIGURING, COMPLETING, RESIZING, SIGNALING, STAGE_OUT, and
  // REVOKED, which runs on another cluster of the federation.
  return {is_among(state, deaths) ? killed : running, state, {}};
}

/// Lines of ID|STATE|REASON|FOLDER[|SCRIPT], from squeue or sacct. A directive may change the
/// folder and a site's sbatch the script, so either one shows that the job is the handle's.
QueueEntries read_slurm_states(const std::string& output, const JobHandle& handle) {
  QueueEntries queue_entries;
  for (const std::string_view line : split(output, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() < 3 || job_number(fields[0]) != handle.id) continue;
    const bool is_ours = fields.size() == 3 ||
                         contains(std::string(line) + '|', '|' + handle.folder() + '|') ||
                         contains(line, '|' + handle.script.string());
    if (!is_ours) continue;
    queue_entries.entry_for(fields[0]) =
        sight_in_slurm(before(fields[1], " "), std::string(fields[2] == "None" ? "" : fields[2]));
  }
  return queue_entries;
}

/// These would filter what the commands show or touch.
bool is_slurm_filter(const std::string& name) {
  return name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
}

Finished ask_slurm(Words command, const JobHandle& handle) {
  if (!handle.cluster.empty()) command.insert(command.begin() + 1, "--clusters=" + handle.cluster);
  return run_program(command, {{}, is_slurm_filter});
}

/// False if the job is unknown. Throws after any other failure.
bool slurm_knows(const std::string& command, const Finished& answer) {
  if (contains(answer.err, "Invalid job id")) return false;
  if (answer.status != 0) throw Error(command + " failed: " + answer.err);
  return true;
}

class SlurmScheduler : public Scheduler {
 public:
  [[nodiscard]] std::string find(const std::filesystem::path& script) const override {
    const Finished queue = ask_slurm(
        {"squeue", "--noheader", "--user=" + std::to_string(getuid()), "--format=%F|%o"}, {});
    for (const std::string_view line : split(queue.out, '\n')) {
      if (line.ends_with('|' + script.string())) return before(line, "|");
    }
    return "";
  }

  [[nodiscard]] std::vector<QueueEntries> query(std::span<const JobHandle> handles,
                                                bool) const override {
    std::vector<QueueEntries> found(handles.size());
    const auto ask = [&](Words command) {
      const auto is_unseen = [&](size_t i) {
        return found[i].job == QueueEntry{} && found[i].elements.empty();
      };
      Words ids;
      for (size_t i = 0; i < found.size(); ++i) {
        if (is_unseen(i)) ids.push_back(handles[i].id);
      }
      if (ids.empty()) return Finished{};
      command.push_back("--jobs=" + join(ids, ","));
      Finished answer = ask_slurm(command, handles.front());
      for (size_t i = 0; i < found.size(); ++i) {
        if (is_unseen(i)) found[i] = read_slurm_states(answer.out, handles[i]);
      }
      return answer;
    };
    slurm_knows("squeue", ask({"squeue", "--noheader", "--states=all", "--array",
                               "--format=%i|%T|%r|%Z|%o"}));
    // The controller forgets a job within minutes. Not every cluster keeps accounts.
    ask({"sacct", "--noheader", "--allocations", "--parsable2",
         "--format=JobID,State,Reason,WorkDir"});
    return found;
  }

  bool cancel(const JobHandle& handle) const override {
    const std::string index = handle.element ? '_' + std::to_string(*handle.element) : "";
    return slurm_knows("scancel", ask_slurm({"scancel", handle.id + index}, handle));
  }

  [[nodiscard]] std::string repeat(const OwnJob&, Words, const std::string&) const override {
    auto id = environment("SLURM_JOB_ID");
    if (!id) throw Error("this is not a Slurm job");
    // The last task of an array has the array's own id, which would requeue them all.
    if (const auto task = environment("SLURM_ARRAY_TASK_ID")) {
      id = environment("SLURM_ARRAY_JOB_ID").value_or(*id) + '_' + *task;
    }
    const Finished answer = run_program({"scontrol", "requeue", *id});
    if (answer.status != 0) throw Error(answer.failure_of("scontrol"));
    return "";
  }

 protected:
  void submit_one(JobHandle& handle) const override {
    const bool inside_a_job = environment("SLURM_JOB_ID").has_value();
    const auto hides = [&](const std::string& name) {
      if (name.starts_with("SLURM_")) return inside_a_job && name != "SLURM_CONF";
      if (!name.starts_with("SBATCH_")) return false;
      // SBATCH_* beats a directive. Only those may stay that fill in what the script leaves open.
      const std::string option = to_lower(name.substr(name.find('_') + 1));
      return !is_among(option, {"account", "partition", "qos", "reservation", "constraint"}) ||
             is_among(option, handle.subjects);
    };
    const std::string answer =
        id_from({"sbatch", "--parsable", handle.script}, {handle.folder(), hides});
    handle.id = before(answer, ";");
    if (handle.id != answer) handle.cluster = answer.substr(handle.id.size() + 1);
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm_scheduler() { return std::make_unique<SlurmScheduler>(); }

}  // namespace gpubatch::batch
