#pragma once

#include "batch/run/run.hpp"
#include "core/stopwatch.hpp"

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
  /// Of the newest job.
  std::string job_id{};
  size_t restarts = 0;
};

struct RunStatus {
  std::vector<PointStatus> points;

  /// The first point in the state of the run as a whole.
  [[nodiscard]] const PointStatus& deciding() const;
  [[nodiscard]] bool active() const;
  /// As the job exited; 1 if it never did.
  [[nodiscard]] int exit_status() const { return deciding().exit_status.value_or(1); }
};

/// Joins what the scheduler says with what the records say.
RunStatus status_of(const Run& run);

/// Looks for the end of a run. Outlasts a scheduler that does not answer for a while.
class Watch {
 public:
  explicit Watch(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Nothing while the run goes on.
  std::optional<RunStatus> look();
  /// Seconds until the next look is due. They grow with the wait, to spare the scheduler.
  [[nodiscard]] double pause() const { return pause_; }
  /// Why the run was queued at the last look, if it was and the scheduler said.
  [[nodiscard]] const std::string& queued_for() const { return queued_for_; }

 private:
  std::filesystem::path folder_;
  Stopwatch waited_;
  double pause_ = 0;
  std::string queued_for_;
  int failed_queries_ = 0;
  int looks_while_lost_ = 0;
};

/// Returns when the run has ended. Says on stderr why it is queued, since that may be for ever.
RunStatus wait_for(const std::filesystem::path& folder);

/// Cancels what is queued or running. False if nothing was.
bool cancel(Run& run);

Json to_json(const Run& run, const RunStatus& status);

}  // namespace gpubatch::batch
