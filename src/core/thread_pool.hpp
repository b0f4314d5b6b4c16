#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch {

/// Parallel loops on a fixed set of threads. Any number of callers may share one pool: their loops
/// are served first come, first served, which OpenMP's teams cannot do.
class ThreadPool {
 public:
  /// `worker`, below size(), is the same for no two bodies that run at once.
  using Body = std::function<void(size_t index, size_t worker)>;

  /// `interrupt` is called before each body, and may throw to end a loop early.
  explicit ThreadPool(
      size_t threads, std::function<void()> interrupt = [] {})
      : size_(threads), interrupt_(std::move(interrupt)) {}

  [[nodiscard]] size_t size() const { return size_; }
  /// The same call, for long work outside the loops.
  void allow_interrupt() const { interrupt_(); }

  /// Runs `body` for each index below `count`, and returns when all are done. If any throws,
  /// indices not yet begun are skipped and the exception of the lowest index is thrown.
  void for_each(size_t count, const Body& body);

  /// Starts the threads ahead of the first loop.
  void start();

 private:
  struct Loop;

  void serve(size_t worker, const std::stop_token& stop);

  size_t size_;
  std::function<void()> interrupt_;
  std::mutex mutex_;
  std::condition_variable_any has_loops_;
  std::deque<Loop*> loops_;
  std::vector<std::jthread> workers_;
};

}  // namespace gpubatch
