#include "batch/process.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

Sighting::Phase slurm_phase(const std::string& state) {
  using enum Sighting::Phase;
  if (state == "COMPLETED") return ended;
  if (state == "CANCELLED") return cancelled;
  if (state == "PENDING" || state.starts_with("REQUEUE") || state.ends_with("_HOLD")) return queued;
  const Words failures{"FAILED",    "TIMEOUT",   "OUT_OF_MEMORY", "NODE_FAIL",
                       "PREEMPTED", "BOOT_FAIL", "DEADLINE"};
  return is_among(state, failures) ? failed : running;
}

/// Lines of ID|STATE|REASON, from squeue or sacct.
Sightings read_slurm_states(const std::string& output) {
  Sightings sightings;
  for (const std::string_view line : split(output, '\n')) {
    const auto fields = split(line, '|');
    if (fields.size() != 3) continue;
    const std::string state = before(fields[1], " ");
    const std::string reason(fields[2] == "None" ? "" : fields[2]);
    const Sighting::Phase phase = slurm_phase(state);
    const bool state_says_more = phase == Sighting::Phase::failed && state != "FAILED";
    sightings.entry_for(fields[0]) = {phase, state_says_more ? state : reason, {}};
  }
  return sightings;
}

/// These would filter what the commands show or touch.
bool is_slurm_filter(const std::string& name) {
  return name.starts_with("SQUEUE_") || name.starts_with("SCANCEL_");
}

class SlurmScheduler : public Scheduler {
 public:
  [[nodiscard]] Sightings query(const std::string& id) const override {
    const Finished queue = run_program(
        {"squeue", "--noheader", "--states=all", "--array", "--format=%i|%T|%r", "--jobs=" + id},
        {{}, is_slurm_filter});
    if (queue.status != 0 && !contains(queue.err, "Invalid job id")) {
      throw Error("squeue failed: " + queue.err);
    }
    if (!trim(queue.out).empty()) return read_slurm_states(queue.out);
    // The controller forgets a job within minutes. Not every cluster keeps accounts.
    return read_slurm_states(run_program({"sacct", "--noheader", "--allocations", "--parsable2",
                                          "--format=JobID,State,Reason", "--jobs=" + id})
                                 .out);
  }

  void cancel(const std::string& id) const override {
    output_of({"scancel", id}, {{}, is_slurm_filter});
  }

  [[nodiscard]] std::string repeat(const OwnJob&, Words) const override {
    auto id = environment("SLURM_JOB_ID");
    if (!id) throw Error("this is not a Slurm job");
    // The last task of an array has the array's own id, which would requeue them all.
    if (const auto task = environment("SLURM_ARRAY_TASK_ID")) {
      id = environment("SLURM_ARRAY_JOB_ID").value_or(*id) + '_' + *task;
    }
    output_of({"scontrol", "requeue", *id});
    return "";
  }

 protected:
  [[nodiscard]] std::string submit_one(const std::filesystem::path& script) const override {
    const std::string text = File::open(script).read_text(0, SIZE_MAX);
    const bool inside_a_job = environment("SLURM_JOB_ID").has_value();
    const auto hides = [&](const std::string& name) {
      if (name.starts_with("SLURM_")) return inside_a_job && name != "SLURM_CONF";
      if (!name.starts_with("SBATCH_")) return false;
      // SBATCH_* beats a directive. Only those may stay that fill in what the script leaves open.
      const std::string option = to_lower(name.substr(name.find('_') + 1));
      return !is_among(option, {"account", "partition", "qos", "reservation", "constraint"}) ||
             contains(text, "#SBATCH --" + option) ||
             (option == "constraint" && contains(text, "#SBATCH -C"));
    };
    return id_in(output_of({"sbatch", "--parsable", script}, {script.parent_path(), hides}));
  }
};

}  // namespace

std::unique_ptr<Scheduler> make_slurm_scheduler() { return std::make_unique<SlurmScheduler>(); }

}  // namespace gpubatch::batch
