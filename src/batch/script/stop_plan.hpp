#pragma once

#include "batch/job/job.hpp"

namespace gpubatch::batch {

/// How a point comes to save and stop before its walltime ends.
struct StopPlan {
  StopPlan(const Job& job, const Point& point);

  bool operator==(const StopPlan&) const = default;

  /// Whether the program saves and stops on USR1, which would kill any other.
  bool takes_warning = false;
  /// Seconds before the end of the walltime; 0 without one.
  size_t margin = 0;
  /// Seconds from the script's start, if the script is to give a time limit; else 0.
  size_t deadline = 0;
  /// Whether a workload is to be given that limit as its --time-limit.
  bool limits_workload = false;
};

}  // namespace gpubatch::batch
