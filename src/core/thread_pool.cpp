#include "core/thread_pool.hpp"

#include <exception>

namespace gpubatch {

struct ThreadPool::Loop {
  const Body& body;
  size_t count;
  size_t next = 0;
  size_t running = 0;
  std::exception_ptr failure{};
  size_t failed_index = 0;
  std::condition_variable finished{};
};

void ThreadPool::start() {
  const std::lock_guard lock(mutex_);
  while (size_ > 1 && workers_.size() < size_) {
    workers_.emplace_back(
        [this, worker = workers_.size()](const std::stop_token& stop) { serve(worker, stop); });
  }
}

void ThreadPool::for_each(size_t count, const Body& body) {
  if (count == 0) return;
  start();
  std::unique_lock lock(mutex_);
  if (size_ == 1) {  // The caller stands in for the worker, and the lock keeps other callers out.
    for (size_t index = 0; index < count; ++index) {
      interrupt_();
      body(index, 0);
    }
    return;
  }
  Loop loop{body, count};
  loops_.push_back(&loop);
  has_loops_.notify_all();
  loop.finished.wait(lock, [&] { return loop.next == count && loop.running == 0; });
  if (loop.failure) std::rethrow_exception(loop.failure);
}

void ThreadPool::serve(size_t worker, const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (has_loops_.wait(lock, stop, [&] { return !loops_.empty(); })) {
    Loop& loop = *loops_.front();
    const size_t index = loop.next++;
    if (loop.next == loop.count) loops_.pop_front();

    if (!loop.failure) {
      ++loop.running;
      lock.unlock();
      std::exception_ptr failure;
      try {
        interrupt_();
        loop.body(index, worker);
      } catch (...) {
        failure = std::current_exception();
      }
      lock.lock();
      --loop.running;
      if (failure && (!loop.failure || index < loop.failed_index)) {
        loop.failure = failure;
        loop.failed_index = index;
      }
    }
    if (loop.next == loop.count && loop.running == 0) loop.finished.notify_one();
  }
}

}  // namespace gpubatch
