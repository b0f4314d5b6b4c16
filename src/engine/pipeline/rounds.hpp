#pragma once

#include "engine/pipeline/pipeline.hpp"
#include "engine/record/progress.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Sizes rounds so that each takes about the time aimed for. Their size never changes a result.
class Pacer {
 public:
  /// `task_seconds` is a first guess, for one task on one rank.
  Pacer(size_t ranks, size_t lanes, double aim_seconds, double task_seconds);

  /// How many of the `remaining` tasks the next round takes, if it should aim for no more than
  /// `longest_seconds`. Every lane gets at least one.
  [[nodiscard]] size_t next(size_t remaining, double longest_seconds = HUGE_VAL) const;
  [[nodiscard]] double seconds_for(size_t tasks) const;
  void learn(size_t tasks, double stream_seconds, double reduce_seconds);

 private:
  size_t ranks_;
  size_t lanes_;
  double aim_seconds_;
  double task_seconds_;
  double reduce_seconds_ = 0;
};

/// One rank's account of the rounds.
struct Tally {
  size_t rounds = 0;
  size_t tasks_done = 0;  ///< by all ranks: always the first ones
  size_t tasks_resumed = 0;
  size_t own_tasks = 0;
  double own_seconds = 0;
  double stream_seconds = 0;
  double reduce_seconds = 0;
  double save_seconds = 0;
};

/// Each round deals the next window of tasks out in blocks, agrees on whether all went well, and
/// reduces to rank 0. Between rounds, the whole state of a job is how many tasks are done and what
/// rank 0 holds: its subtrees, output and matches.
class Rounds {
 public:
  Rounds(const mpi::Communicator& ranks, const Blueprint& blueprint, double aim_seconds,
         Pipeline& pipeline, Tally& tally);

  [[nodiscard]] size_t remaining() const { return plan_.tasks - tally_.tasks_done; }
  /// How long run_one is likely to take.
  [[nodiscard]] double next_seconds(double longest_seconds) const {
    return pacer_.seconds_for(pacer_.next(remaining(), longest_seconds));
  }
  /// Collective; rank 0's `longest_seconds` counts.
  void run_one(double longest_seconds, Progress& progress);

 private:
  const mpi::Communicator& ranks_;
  const Plan& plan_;
  Pipeline& pipeline_;
  Tally& tally_;
  Pacer pacer_;
};

}  // namespace gpubatch::engine
