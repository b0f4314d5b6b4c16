#pragma once

#include <csignal>
#include <map>

namespace gpubatch::check {

/// While this lives, Ctrl-C and its like are only noted, so that jobs can be cancelled first.
class Interruption {
 public:
  Interruption();
  Interruption(const Interruption&) = delete;
  Interruption& operator=(const Interruption&) = delete;
  /// Ends the process by the signal that came, if any: only that stops a shell's loop.
  ~Interruption();

  [[nodiscard]] bool came() const;
  /// Returns early when a signal comes.
  void sleep(double seconds) const;

  /// Keeps those signals from this process and the programs that it runs. Ctrl-C could otherwise
  /// end sbatch after the job is queued, and before its id is known.
  class Hold {
   public:
    Hold();
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold();

    [[nodiscard]] const sigset_t& former_mask() const { return former_mask_; }

   private:
    sigset_t former_mask_{};
  };

 private:
  std::map<int, struct sigaction> former_actions_;
};

}  // namespace gpubatch::check
