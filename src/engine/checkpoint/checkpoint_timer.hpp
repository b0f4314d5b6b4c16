#pragma once

#include <algorithm>
#include <cmath>

namespace gpubatch::engine {

/// When to save and when to stop. Times are seconds since the process started.
class CheckpointTimer {
 public:
  CheckpointTimer(double save_interval, double time_limit)
      : interval_(save_interval), limit_(time_limit) {}

  /// A round may overrun its aim by three quarters, so it aims for half the time there is.
  [[nodiscard]] double longest_round(double now) const {
    return std::max(0.0, std::min(interval_, time_left(now)) / 2);
  }

  /// Early enough that a kill during the next round loses at most one interval.
  [[nodiscard]] bool save_is_due(double now, double round_seconds) const {
    return now + round_seconds - last_save_ >= interval_;
  }

  [[nodiscard]] bool must_stop(double now, double shortest_round_seconds) const {
    return time_left(now) < 1.5 * shortest_round_seconds + exit_seconds;
  }

  void note_save(double started, double ended) {
    last_save_ = ended;
    save_seconds_ = std::max(save_seconds_, ended - started);
  }

 private:
  static constexpr double exit_seconds = 0.25;

  [[nodiscard]] double time_left(double now) const {
    // Until a save has been timed, a share of the limit stands in for it.
    return limit_ - now - std::max(2 * save_seconds_, std::min(limit_ / 20, 30.0));
  }

  double interval_;
  double limit_;
  double last_save_ = 0;
  double save_seconds_ = 0;
};

}  // namespace gpubatch::engine
