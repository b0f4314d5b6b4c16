#pragma once

#include <condition_variable>
#include <exception>
#include <mutex>
#include <optional>
#include <set>

#include "core/arithmetic.hpp"

namespace gpubatch::engine {

/// Hands a block of tasks to lanes, in order. No task starts `window` or more after one that is
/// still running, which bounds the partials that wait to merge.
class TaskQueue {
 public:
  TaskQueue(Range tasks, size_t window) : tasks_(tasks), window_(window), next_(tasks.first) {}

  /// Nothing once all tasks are claimed or one has failed.
  std::optional<size_t> claim();
  void finish(size_t task, const std::exception_ptr& failure);

  /// Waits a while for the last task to end, and says whether it has.
  bool wait_until_drained(double seconds);
  [[nodiscard]] size_t finished() const;
  /// Throws the failure of the lowest task, so that timing never picks the message.
  void rethrow_failure() const;

 private:
  [[nodiscard]] bool closed() const { return next_ == tasks_.end() || failure_; }

  Range tasks_;
  size_t window_;
  size_t next_;
  std::set<size_t> running_;
  std::exception_ptr failure_;
  size_t failed_task_ = SIZE_MAX;
  mutable std::mutex mutex_;
  std::condition_variable window_moved_;
  std::condition_variable drained_;
};

}  // namespace gpubatch::engine
