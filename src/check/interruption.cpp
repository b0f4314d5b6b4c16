#include "check/interruption.hpp"

#include <poll.h>

#include <array>
#include <cmath>

#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::check {
namespace {

constexpr std::array ending_signals{SIGINT, SIGTERM, SIGHUP, SIGPIPE};

volatile std::sig_atomic_t noted_signal = 0;

void note_signal(int signal) {
  if (noted_signal == 0) noted_signal = signal;
}

void require_success(int result) {
  if (result != 0) throw Error("cannot handle signals: " + errno_text());
}

void warn_on_failure(int result) noexcept {
  if (result != 0) print_message("gpubatch: cannot restore the handling of signals\n");
}

}  // namespace

Interruption::Interruption() {
  struct sigaction noting {};
  noting.sa_handler = note_signal;
  noting.sa_flags = SA_RESTART;
  require_success(sigemptyset(&noting.sa_mask));
  for (const int signal : ending_signals) {
    struct sigaction& former = former_actions_[signal];
    require_success(sigaction(signal, nullptr, &former));
    const bool under_nohup = signal == SIGHUP && former.sa_handler == SIG_IGN;
    if (!under_nohup) require_success(sigaction(signal, &noting, nullptr));
  }
}

Interruption::~Interruption() {
  for (const auto& [signal, action] : former_actions_) {
    warn_on_failure(sigaction(signal, &action, nullptr));
  }
  if (!came()) return;
  // A shell starts a command in the background with SIGINT ignored.
  warn_on_failure(std::signal(noted_signal, SIG_DFL) == SIG_ERR ? -1 : std::raise(noted_signal));
}

bool Interruption::came() const { return noted_signal != 0; }

void Interruption::sleep(double seconds) const {
  // Held until ppoll, so that none comes between the test and the sleep.
  const Hold hold;
  if (came() || seconds <= 0) return;
  const timespec time{static_cast<time_t>(seconds), static_cast<long>(std::fmod(seconds, 1) * 1e9)};
  if (ppoll(nullptr, 0, &time, &hold.former_mask()) != 0 && errno != EINTR) {
    throw Error("cannot sleep: " + errno_text());
  }
}

Interruption::Hold::Hold() {
  sigset_t held;
  require_success(sigemptyset(&held));
  for (const int signal : ending_signals) require_success(sigaddset(&held, signal));
  require_success(sigprocmask(SIG_BLOCK, &held, &former_mask_));
}

Interruption::Hold::~Hold() { warn_on_failure(sigprocmask(SIG_SETMASK, &former_mask_, nullptr)); }

}  // namespace gpubatch::check
