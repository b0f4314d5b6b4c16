#pragma once

#include <vector>

#include "engine/plan/workspace.hpp"

namespace gpubatch::engine {

/// How much there is to do, or has been done.
struct Amount {
  size_t tasks = 0;
  double bytes = 0;
  double operations = 0;

  /// Adds so many of a pass's tasks.
  void add(const Job& job, const Pass& pass, size_t count) {
    const double share = static_cast<double>(count) / static_cast<double>(pass.tasks);
    tasks += count;
    bytes += share * static_cast<double>(streamed_bytes(job, pass));
    operations += share * pass.cost.operations;
  }
};

/// One rank's count of the work, over all passes.
struct Tally {
  size_t passes = 0;
  size_t rounds = 0;
  Amount begun;  ///< whole passes
  Amount done;   ///< by all ranks, in this run
  size_t tasks_resumed = 0;
  size_t own_tasks = 0;
  size_t shared_bytes = 0;  ///< written to rank 0's files by this rank itself
  double own_seconds = 0;
  double stream_seconds = 0;
  double reduce_seconds = 0;
  double save_seconds = 0;
};

}  // namespace gpubatch::engine
