#pragma once

#include <cmath>
#include <map>

#include "engine/plan/balance.hpp"

// How many tasks each round takes. That never changes a result.
namespace gpubatch::engine {

/// Sizes rounds so that each takes about the time aimed for.
class Pacer {
 public:
  /// `task_seconds` is a first guess, for one task on one rank.
  Pacer(size_t ranks, size_t lanes, double aim_seconds, double task_seconds);

  /// How many of the `remaining` tasks the next round takes, if it should aim for no more than
  /// `longest_seconds`. Every lane gets at least one.
  [[nodiscard]] size_t next(size_t remaining, double longest_seconds = HUGE_VAL) const;
  [[nodiscard]] double seconds_for(size_t tasks) const;
  [[nodiscard]] double task_seconds() const { return task_seconds_; }
  void learn(size_t tasks, double stream_seconds, double reduce_seconds);

 private:
  size_t ranks_;
  size_t lanes_;
  double aim_seconds_;
  double task_seconds_;
  double reduce_seconds_ = 0;
};

/// The windows in which a grid of tasks was first dealt. Dealing it in the same windows again
/// gives each rank the tasks whose data it holds.
class WindowHistory {
 public:
  /// The length of the window from task `first`, where the pacer would like `wanted`. A window of
  /// more than `most` is cut up: a pass that slow gains little from resident data.
  size_t next(size_t first, size_t wanted, size_t most);
  /// The blocks that the window had before, unless the ranks' speeds have changed much.
  const Blocks& blocks_of(Range window, const Balance& balance);

 private:
  std::map<size_t, Blocks> blocks_;  ///< by first task
  std::map<size_t, size_t> ends_;    ///< by first task
};

}  // namespace gpubatch::engine
