#pragma once

#include <sys/types.h>

#include <csignal>
#include <functional>
#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

namespace gpubatch::batch {

/// Takes the signals that would end this process, which stands in for its children.
class HeldSignals {
 public:
  HeldSignals();

  /// Negative if none came in that time.
  int take(double patience_seconds);
  /// A scheduler signals a job's processes in no fixed order, so after a child's death by a signal
  /// this waits a moment for our own. Gives whether USR1 came.
  bool await_own(int childs_status);
  [[nodiscard]] bool was_told_to_end() const { return was_told_to_end_; }
  /// For a child, before it execs.
  void release() const;

 private:
  sigset_t held_{};
  bool was_told_to_end_ = false;
};

/// How a program ended.
struct Exit {
  /// As a shell gives it.
  int status = 0;
  /// The most memory that it, or any one process that it waited for, had resident.
  size_t peak_bytes = 0;
};

/// A program that is killed if this process dies.
class Child {
 public:
  /// `prepare` runs in the new process, and gives its command.
  Child(const HeldSignals& signals, const std::function<Words()>& prepare);

  [[nodiscard]] pid_t pid() const { return pid_; }
  /// Takes what HeldSignals::take() gave.
  void pass_on(int signal) const;
  /// Nothing while it runs. Gives its end only once.
  [[nodiscard]] std::optional<Exit> reap() const;

 private:
  pid_t pid_;
};

}  // namespace gpubatch::batch
