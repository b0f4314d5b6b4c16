#pragma once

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
  Ticket job{};
  Sighting::Phase phase = Sighting::Phase::unknown;
  size_t restarts = 0;
  /// Whether a record that this host cannot see yet would change the state.
  bool record_may_follow = false;
  size_t retries = 0;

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
  /// As the job exited; 1 if it never did.
  [[nodiscard]] int exit_status() const { return deciding().exit_status.value_or(1); }
};

/// Joins what the scheduler says with what the records say.
RunStatus status_of(const Run& run);

/// The same, but where the scheduler cannot be asked, it says so in `doubt` and does not throw.
RunStatus survey(const Run& run);

/// The point's first job, or the last that has followed it.
Ticket newest_job(const Run& run, size_t point);

}  // namespace gpubatch::batch
