#include "engine/execute/task_queue.hpp"

#include <chrono>

namespace gpubatch::engine {

std::optional<size_t> TaskQueue::claim() {
  std::unique_lock lock(mutex_);
  window_moved_.wait(
      lock, [&] { return closed() || running_.empty() || next_ - *running_.begin() < window_; });
  if (closed()) return std::nullopt;
  running_.insert(next_);
  return next_++;
}

void TaskQueue::finish(size_t task, const std::exception_ptr& failure) {
  const std::lock_guard lock(mutex_);
  running_.erase(task);
  if (failure && task < failed_task_) {
    failure_ = failure;
    failed_task_ = task;
  }
  window_moved_.notify_all();
  if (closed() && running_.empty()) drained_.notify_all();
}

bool TaskQueue::wait_until_drained(double seconds) {
  std::unique_lock lock(mutex_);
  return drained_.wait_for(lock, std::chrono::duration<double>(seconds),
                           [&] { return closed() && running_.empty(); });
}

size_t TaskQueue::finished() const {
  const std::lock_guard lock(mutex_);
  return next_ - tasks_.first - running_.size();
}

void TaskQueue::rethrow_failure() const {
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

}  // namespace gpubatch::engine
