#pragma once

#include "engine/exchange/progress.hpp"
#include "engine/execute/pipeline.hpp"
#include "engine/plan/pacing.hpp"
#include "engine/plan/tally.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// What earlier passes have taught rank 0.
struct PassHistory {
  Balance balance;
  std::map<size_t, WindowHistory> deals{};                          ///< by the count of tasks
  std::map<std::pair<std::string, size_t>, double> task_seconds{};  ///< by kernel and that count
};

/// Each round deals the next window of a pass's tasks out in blocks, agrees on whether all went
/// well, and reduces to rank 0. Between rounds, the whole state of a pass is how many tasks are
/// done, always the first ones, and what rank 0's sinks hold.
class Rounds {
 public:
  struct Parts {
    const Job& job;
    const Pass& pass;
    const Budget& budget;
    Pipeline& pipeline;
    Partials* partials;
  };

  Rounds(const mpi::Communicator& ranks, Parts parts, size_t tasks_done, PassHistory& history,
         Tally& tally);

  [[nodiscard]] size_t done() const { return done_; }
  [[nodiscard]] size_t remaining() const { return parts_.pass.tasks - done_; }
  /// How long another round is likely to take, of this pass or of one like it.
  [[nodiscard]] double next_seconds(double longest_seconds) const;
  /// Collective; rank 0's `longest_seconds` counts.
  void run_one(double longest_seconds, Progress& progress);

 private:
  [[nodiscard]] Blocks next_blocks(double longest_seconds);
  void learn_speeds(Range block, double own_seconds, double round_seconds);

  const mpi::Communicator& ranks_;
  Parts parts_;
  size_t done_;
  PassHistory& history_;
  Tally& tally_;
  Pacer pacer_;
};

}  // namespace gpubatch::engine
