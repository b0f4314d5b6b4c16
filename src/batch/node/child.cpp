#include "batch/node/child.hpp"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>

#include "batch/process.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"

namespace gpubatch::batch {

HeldSignals::HeldSignals() {
  constexpr std::array all{SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGALRM};
  checked(sigemptyset(&held_), "hold signals");
  for (const int signal : all) checked(sigaddset(&held_, signal), "hold signals");
  checked(sigprocmask(SIG_BLOCK, &held_, nullptr), "hold signals");
  // The script leaves some ignored, which its programs would inherit. nohup's wish stands.
  for (const int signal : all) {
    if (signal != SIGHUP && std::signal(signal, SIG_DFL) == SIG_ERR) throw Error(errno_text());
  }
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

bool HeldSignals::await_own(int childs_status) {
  const int signal = childs_status - 128;
  if (signal != SIGTERM && signal != SIGKILL && signal != SIGUSR1) return false;
  bool was_warned = false;
  for (const Stopwatch waited; waited.seconds() < 1 && !was_told_to_end_;)
    was_warned = take(0.1) == SIGUSR1 || was_warned;
  return was_warned;
}

void HeldSignals::release() const {
  checked(sigprocmask(SIG_UNBLOCK, &held_, nullptr), "release signals");
}

Child::Child(const HeldSignals& signals, const std::function<Words()>& prepare)
    : pid_(checked(fork(), "start a process")) {
  if (pid_ > 0) return;
  try {
    checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a program to its parent");
    const Words command = prepare();
    signals.release();
    exec_program(command);
  } catch (const std::exception& error) {
    print_message(fmt::format("gpubatch: {}\n", error.what()));
  }
  _exit(127);
}

void Child::pass_on(int signal) const {
  if (signal > 0 && signal != SIGCHLD) checked(kill(pid_, signal), "signal a program");
}

std::optional<Exit> Child::reap() const {
  int status = 0;
  rusage usage{};
  if (checked(wait4(pid_, &status, WNOHANG, &usage), "wait for a program") == 0)
    return std::nullopt;
  return Exit{shell_status(status), static_cast<size_t>(usage.ru_maxrss) * kib};
}

}  // namespace gpubatch::batch
