#include "core/stop_signal.hpp"

#include <atomic>
#include <csignal>

#include "core/error.hpp"

namespace gpubatch {
namespace {

std::atomic<bool> stop_signalled = false;

void handle_stop_signal(int blocking) {
  struct sigaction action {};
  action.sa_handler = [](int) { stop_signalled = true; };
  action.sa_flags = SA_RESTART;
  sigset_t signals;
  if (sigaction(SIGUSR1, &action, nullptr) != 0 || sigemptyset(&signals) != 0 ||
      sigaddset(&signals, SIGUSR1) != 0 || sigprocmask(blocking, &signals, nullptr) != 0) {
    throw Error("cannot handle SIGUSR1: " + errno_text());
  }
}

}  // namespace

void hold_stop_signal() { handle_stop_signal(SIG_BLOCK); }

void listen_for_stop_signal() { handle_stop_signal(SIG_UNBLOCK); }

bool stop_was_signalled() { return stop_signalled; }

}  // namespace gpubatch
