#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

namespace gpubatch::batch {

/// What a scheduler says of a job. It never says that one succeeded: only the record does.
struct Sighting {
  enum class Phase { unknown, queued, running, ended, failed, cancelled };

  Phase phase = Phase::unknown;
  /// In the scheduler's words.
  std::string reason;
  std::optional<int> exit_status;
};

/// Of a job, and of the elements of an array by index.
struct Sightings {
  Sighting job;
  std::map<size_t, Sighting> elements;

  /// The entry for an id such as 12, 12_3 or 12[3].server.
  Sighting& entry_for(std::string_view id);
  [[nodiscard]] const Sighting& of(size_t index) const {
    return elements.contains(index) ? elements.at(index) : job;
  }
};

/// The job that this process is part of.
struct OwnJob {
  /// The scheduler's copy.
  std::filesystem::path script;
  /// Its point's.
  std::filesystem::path folder;
};

/// The commands of one scheduler.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Gives an id for each script. If one is refused, those before it are taken back.
  [[nodiscard]] virtual Words submit(const std::vector<std::filesystem::path>& scripts) const;
  /// Throws if the scheduler cannot be asked, which is not the same as its not knowing the job.
  [[nodiscard]] virtual Sightings query(const std::string& id) const = 0;
  virtual void cancel(const std::string& id) const = 0;
  /// Has `job` run once more, when it has ended. Gives the new job's id, or nothing if it keeps its
  /// own. Only a new job can wait for the end of the jobs in `after` too.
  [[nodiscard]] virtual std::string repeat(const OwnJob& job, Words after) const = 0;

 protected:
  [[nodiscard]] virtual std::string submit_one(const std::filesystem::path& script) const = 0;
  /// The last line that starts with a digit: sites print notices around it.
  static std::string id_in(const std::string& output);
};

/// slurm, pbs, torque or local.
std::string scheduler_of(const std::string& dialect);
std::unique_ptr<Scheduler> make_scheduler(const std::string& name);

std::unique_ptr<Scheduler> make_slurm_scheduler();
std::unique_ptr<Scheduler> make_pbs_scheduler(bool is_torque);
std::unique_ptr<Scheduler> make_local_scheduler();

}  // namespace gpubatch::batch
