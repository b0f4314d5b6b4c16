#include "batch/run/child.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "batch/process.hpp"
#include "core/error.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

HeldSignals::HeldSignals() {
  checked(sigemptyset(&held_), "hold signals");
  for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM}) {
    checked(sigaddset(&held_, signal), "hold signals");
  }
  if (std::signal(SIGCHLD, SIG_DFL) == SIG_ERR) throw Error(errno_text());
  checked(sigprocmask(SIG_BLOCK, &held_, &former_), "hold signals");
}

int HeldSignals::take(double patience_seconds) {
  constexpr long billion = 1'000'000'000;
  const auto nanoseconds = static_cast<long>(patience_seconds * billion);
  const timespec patience{nanoseconds / billion, nanoseconds % billion};
  const int signal = sigtimedwait(&held_, nullptr, &patience);
  if (signal < 0 && errno != EAGAIN && errno != EINTR) checked(signal, "wait for a signal");
  was_told_to_end_ = was_told_to_end_ || signal == SIGTERM || signal == SIGINT;
  return signal;
}

void HeldSignals::release() const {
  checked(sigprocmask(SIG_SETMASK, &former_, nullptr), "release signals");
}

Child::Child(const HeldSignals& signals, const Words& command, const std::function<void()>& prepare)
    : pid_(checked(fork(), "start a process")) {
  if (pid_ > 0) return;
  try {
    checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a program to its parent");
    if (prepare) prepare();
    signals.release();
    exec_program(command);
  } catch (const std::exception& error) {
    print_message(fmt::format("gpubatch: {}\n", error.what()));
  }
  _exit(127);
}

std::optional<Exit> Child::reap() const {
  int status = 0;
  rusage usage{};
  if (checked(wait4(pid_, &status, WNOHANG, &usage), "wait for a program") == 0)
    return std::nullopt;
  return Exit{shell_status(status), static_cast<size_t>(usage.ru_maxrss) * kib};
}

}  // namespace gpubatch::batch
