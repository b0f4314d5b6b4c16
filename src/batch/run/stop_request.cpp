#include "batch/run/stop_request.hpp"

#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <thread>

#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "core/atomic_file.hpp"

namespace gpubatch::batch {
namespace {

[[noreturn]] void relay_stop(const std::filesystem::path& folder, pid_t program) {
  // It outlives the program by a moment, and must not hold the job's output or folder that long.
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(descriptor);
  if (chdir("/") != 0 || std::signal(SIGUSR1, SIG_IGN) == SIG_ERR) _exit(1);
  do {
    std::this_thread::sleep_for(std::chrono::seconds(1));
    if (kill(program, 0) != 0) _exit(0);
  } while (!stop_is_requested(folder));
  _exit(kill(program, SIGUSR1) == 0 ? 0 : 1);
}

}  // namespace

void request_stop(const std::filesystem::path& folder, StopRequest request) {
  std::filesystem::create_directory(folder);
  write_file_atomically(folder / stop_file, request == StopRequest::withdrawn ? "queued\n"
                                            : request == StopRequest::cancel  ? "cancelled\n"
                                                                              : "");
}

StopRequest stop_request_in(const std::filesystem::path& folder) {
  std::ifstream file(folder / stop_file);
  if (!file) return StopRequest::none;
  std::string word;
  file >> word;
  return word == "queued"      ? StopRequest::withdrawn
         : word == "cancelled" ? StopRequest::cancel
                               : StopRequest::stop;
}

bool stop_is_requested(const std::filesystem::path& folder) {
  refresh_folder(folder);
  return stop_request_in(folder) != StopRequest::none;
}

void start_stop_relay(const std::filesystem::path& folder, pid_t program) {
  // The relay is a grandchild, so that the program finds no child that it did not start.
  const pid_t child = checked(fork(), "start a process");
  if (child == 0) {
    const pid_t relay = fork();
    if (relay == 0) relay_stop(folder, program);
    _exit(relay < 0 ? 1 : 0);
  }
  int status = 0;
  checked(static_cast<int>(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))), "wait for a process");
  if (status != 0) throw Error("cannot start a process to look for gpubatch stop");
}

void exec_heeding_stop(const std::filesystem::path& folder, Words command) {
  start_stop_relay(folder, getpid());
  // A shell starts a command in the background with these ignored.
  for (const int signal : {SIGINT, SIGQUIT}) {
    if (std::signal(signal, SIG_DFL) == SIG_ERR) throw Error(errno_text());
  }
  exec_program(std::move(command));
}

}  // namespace gpubatch::batch
