#pragma once

#include <ctime>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "batch/process.hpp"
#include "core/arithmetic.hpp"
#include "core/error.hpp"

namespace gpubatch::batch {

/// What finds a submitted job again. Its id is not enough, since schedulers reuse them.
struct JobHandle {
  /// Empty until the scheduler has answered.
  std::string id;
  /// Slurm's, if it named one.
  std::string cluster{};
  /// Absolute, in the run's folder.
  std::filesystem::path script{};
  /// No earlier than the submission; 0 if unknown.
  std::time_t time = 0;
  /// For a cancel that is meant for only this index of an array; locally, this point.
  std::optional<std::size_t> element{};
  /// For its submission, what the script's directives settle.
  std::vector<std::string> subjects{};

  [[nodiscard]] std::string folder() const { return script.parent_path(); }
};

/// What a scheduler says of a job. It never says that one succeeded: only the record does.
struct QueueEntry {
  enum class Phase {
    unknown,
    /// Unknown to a source that may be out of date.
    unlisted,
    queued,
    /// Held for a job that is gone. OpenPBS releases nothing when it deletes a job that never ran.
    stranded,
    suspended,
    running,
    /// Its first process is gone, and others are left.
    orphaned,
    /// Its script exited with 0.
    ended,
    /// Its script exited with another status.
    failed,
    /// By the scheduler or a signal, and not at a user's wish.
    killed,
    cancelled,
    /// Deleted, but perhaps after it had ended, as the subjobs of a deleted array all are.
    deleted
  };

  bool operator==(const QueueEntry&) const = default;

  Phase phase = Phase::unknown;
  /// In the scheduler's words.
  std::string reason;
  std::optional<int> exit_status;
};

/// Of a job, and of the elements of an array by index.
struct QueueEntries {
  QueueEntry job;
  std::map<size_t, QueueEntry> elements{};
  /// Why the scheduler could not be asked, which is not the same as its not knowing the job.
  std::string failure{};

  /// The entry for an id such as 12, 12_3 or 12[3].server.
  QueueEntry& entry_for(std::string_view id);
  [[nodiscard]] const QueueEntry& of(size_t index) const {
    return elements.contains(index) ? elements.at(index) : job;
  }
};

/// The 12 of 12, 12_3 or 12[3].server.
inline std::string job_number(std::string_view id) { return before(id, "_[."); }

/// The job that this process is part of.
struct OwnJob {
  /// The script of a new job that continues it, where the scheduler needs one.
  std::string successor;
  /// Its point's.
  std::filesystem::path folder;
  /// Whether the scheduler's messages about a successor are to go into that folder.
  bool has_scheduler_log = false;
};

/// The scheduler's answer never came, so it may have the job or not.
class NoAnswer : public Error {
 public:
  using Error::Error;
};

/// The commands of one scheduler.
class Scheduler {
 public:
  virtual ~Scheduler() = default;

  /// Gives each handle its id. If a script is refused, those before it are taken back. After
  /// NoAnswer they stay, with their ids.
  virtual void submit(std::vector<JobHandle>& handles) const;
  /// The id of the job that runs `script`, or nothing. For a submission that had no answer.
  [[nodiscard]] virtual std::string find(const std::filesystem::path& script) const = 0;
  /// Asks about all of them at once. They are on one cluster. Another job that has the same id is
  /// not sighted.
  [[nodiscard]] virtual std::vector<QueueEntries> query(std::span<const JobHandle> handles,
                                                        bool seeks_stranded) const = 0;
  /// False if the scheduler has no such job.
  virtual bool cancel(const JobHandle& handle) const = 0;  // NOLINT(modernize-use-nodiscard)
  /// Has `job` run once more, when it has ended. Gives the new job's id, or nothing if it keeps its
  /// own. Only a new job can wait for the end of the jobs in `after` too, and needs a
  /// `log_name` for the scheduler's messages.
  [[nodiscard]] virtual std::string repeat(const OwnJob& job, Words after,
                                           const std::string& log_name) const = 0;

 protected:
  virtual void submit_one(JobHandle& handle) const = 0;
  /// Runs sbatch or qsub, and gives the last line that starts with a digit: sites print notices
  /// around it.
  static std::string id_from(const Words& command, const SpawnOptions& options);
};

/// slurm, pbs, torque or local.
std::unique_ptr<Scheduler> make_scheduler(const std::string& name);

std::unique_ptr<Scheduler> make_slurm_scheduler();
std::unique_ptr<Scheduler> make_pbs_scheduler(bool is_torque);
std::unique_ptr<Scheduler> make_local_scheduler();

/// For the first process of a local run: ends all of the others, as a cancel does.
void end_own_session();

}  // namespace gpubatch::batch
