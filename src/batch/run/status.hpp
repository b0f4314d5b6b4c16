#pragma once

#include <set>

#include "batch/run/run.hpp"
#include "batch/scheduler/scheduler.hpp"

namespace gpubatch::batch {

/// In the order in which a point's state decides that of its whole run.
enum class State { running, queued, failed, lost, cancelled, stopped, complete };

std::string name_of(State state);

struct PointStatus {
  State state = State::lost;
  /// Whether the scheduler still holds the job, as it does for a moment after the program ends.
  bool active = false;
  std::optional<int> exit_status;
  std::string reason;
  /// The newest job, and what its scheduler said of it.
  JobHandle job{};
  QueueEntry::Phase phase = QueueEntry::Phase::unknown;
  size_t restarts = 0;
  /// Whether a record that this host cannot see yet would change the state.
  bool record_may_follow = false;
  size_t retries = 0;
  /// The warnings in its record.
  Words warnings{};

  [[nodiscard]] bool has_ended() const { return state != State::queued && state != State::running; }
  [[nodiscard]] bool has_failed() const { return state == State::failed || state == State::lost; }
};

struct RunStatus {
  std::vector<PointStatus> points;
  /// Why the scheduler could not be asked about a point that its files do not settle.
  std::string doubt;

  /// The first point in the state of the run as a whole.
  [[nodiscard]] PointStatus deciding() const;
  [[nodiscard]] bool active() const;
  /// The status with which the job exited, or 1 if it never did.
  [[nodiscard]] int exit_status() const { return deciding().exit_status.value_or(1); }
};

/// Joins what the schedulers say of some runs with what their records say. Each scheduler is asked
/// once for all the runs that have been added, and not at all if their records are complete.
class StatusQuery {
 public:
  enum class Reach {
    /// Only the runs themselves, so a stranded job passes for a queued one.
    own_jobs,
    /// The runs that they wait for are asked about too.
    dependencies,
    /// Complete jobs too, since they are active for a moment longer.
    complete_jobs
  };

  explicit StatusQuery(std::span<const SubmittedRun> runs = {}, Reach reach = Reach::dependencies);

  void add(const SubmittedRun& run);
  /// Where the scheduler cannot be asked, it says so in `doubt`. Deletes a job that is stranded.
  RunStatus survey(const SubmittedRun& run);
  /// The same, but throws in place of a doubt.
  RunStatus status_of(const SubmittedRun& run);

 private:
  class Survey;

  bool is_settled(const std::filesystem::path& job_folder);
  const QueueEntries& answer_for(const std::string& scheduler, const JobHandle& job);
  /// A run that `run` waited for, and that has ended unfinished or had to be resumed.
  std::string failed_dependency(const SubmittedRun& run);

  Reach reach_;
  std::set<std::string> added_;
  std::map<std::string, Words> warnings_of_complete_;
  /// The jobs not yet asked about, by scheduler and cluster.
  std::map<Words, std::vector<JobHandle>> unasked_;
  /// The answers so far, by scheduler, cluster, id and folder.
  std::map<Words, std::optional<QueueEntries>> answers_;
  std::map<std::string, bool> has_failed_;
};

inline RunStatus survey(const SubmittedRun& run) { return StatusQuery().survey(run); }
inline RunStatus status_of(const SubmittedRun& run) { return StatusQuery().status_of(run); }

/// The point's first job, or the last that has followed it.
JobHandle newest_job(const SubmittedRun& run, size_t point);

}  // namespace gpubatch::batch
