#pragma once

#include "batch/job/job.hpp"
#include "batch/script/dialect.hpp"
#include "batch/script/plan.hpp"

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

/// The launcher of the MPI that was built with, and its flags.
Words mpirun_on_this_host(size_t ranks);

/// All but the successor, which is a script.
Plan plan_of(const ScriptRequest& request);

/// For a job that is no pack, the script sets the point's variables.
Task task_of(const Job& job, const Point& point, const std::filesystem::path& gpubatch);

}  // namespace gpubatch::batch
