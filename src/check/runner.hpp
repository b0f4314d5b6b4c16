#pragma once

#include <limits>

#include "check/baseline.hpp"
#include "check/interruption.hpp"
#include "check/trial.hpp"

namespace gpubatch::check {

struct RunOptions {
  /// This program, as the compute nodes see it.
  std::filesystem::path gpubatch;
  /// Each run gets a folder in it.
  std::filesystem::path folder;
  /// The most jobs that are queued or running at once.
  size_t parallel = std::numeric_limits<size_t>::max();
  /// Seconds for the whole check.
  double timeout = std::numeric_limits<double>::infinity();
  std::optional<Baseline> baseline;
};

/// Submits the trials, waits for them and judges them. What has not ended at the timeout or at an
/// interruption is cancelled, and fails.
Cases run_trials(std::vector<Trial> trials, const RunOptions& options,
                 const Interruption& interruption);

}  // namespace gpubatch::check
