#include "batch/process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

File null_device() {
  return {checked(open("/dev/null", O_RDWR | O_CLOEXEC), "open /dev/null"), ""};
}

/// What a shell would give for a result of waitpid: 128 + N after signal N.
int shell_status(int wait_status) {
  return WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : 128 + WTERMSIG(wait_status);
}

File memory_file() { return {checked(memfd_create("output", MFD_CLOEXEC), "capture output"), ""}; }

/// Runs `prepare` in a new process, which then becomes the command that it gives. The front end has
/// one thread, so the child may allocate and throw.
pid_t spawn(const std::function<Words()>& prepare, std::string_view prefix_of_errors = "") {
  const pid_t child = checked(fork(), "start a process");
  if (child > 0) return child;
  try {
    exec_program(prepare());
  } catch (const std::exception& error) {
    print_message(fmt::format("{}{}\n", prefix_of_errors, error.what()));
  }
  _exit(127);
}

}  // namespace

int checked(int result, const char* action) {
  if (result < 0) throw Error(fmt::format("cannot {}: {}", action, errno_text()));
  return result;
}

void set_variable(const std::string& name, const std::string& value) {
  checked(setenv(name.c_str(), value.c_str(), 1), "set a variable");
}

void hide_variables(const std::function<bool(const std::string&)>& hides) {
  Words names;
  for (char** entry = environ; *entry != nullptr; ++entry) names.push_back(before(*entry, "="));
  for (const std::string& name : names) {
    if (hides(name)) checked(unsetenv(name.c_str()), "unset a variable");
  }
}

void enter_folder(const std::filesystem::path& folder) {
  if (chdir(folder.c_str()) != 0) {
    throw Error(fmt::format("cannot start in {}: {}", folder.string(), errno_text()));
  }
  set_variable("PWD", std::filesystem::current_path());
}

void redirect(const File& out, const File& err) {
  checked(dup2(null_device().descriptor(), STDIN_FILENO), "redirect input");
  checked(dup2(out.descriptor(), STDOUT_FILENO), "redirect output");
  checked(dup2(err.descriptor(), STDERR_FILENO), "redirect errors");
}

std::string Finished::failure_of(const std::string& program) const {
  return fmt::format("{} failed with status {}: {}", program, status,
                     err.empty() ? trim(out) : err);
}

Finished run_program(const Words& command, const SpawnOptions& options) {
  const File out = memory_file();
  const File err = memory_file();
  const pid_t child = spawn([&] {
    redirect(out, err);
    if (!options.folder.empty()) std::filesystem::current_path(options.folder);
    if (options.hides) hide_variables(options.hides);
    for (const auto& [name, value] : options.defaults)
      set_environment_default(name.c_str(), value.c_str());
    return command;
  });
  int status = 0;
  checked(static_cast<int>(TEMP_FAILURE_RETRY(waitpid(child, &status, 0))), "wait for a process");
  return {shell_status(status), out.read_text(0, SIZE_MAX),
          std::string(trim(err.read_text(0, SIZE_MAX)))};
}

int start_detached(const Words& command, const std::filesystem::path& folder) {
  return spawn([&] {
    checked(setsid(), "start a session");
    // With no signal held, whatever the parent holds, so that the session can be cancelled.
    sigset_t none;
    checked(sigemptyset(&none), "release signals");
    checked(sigprocmask(SIG_SETMASK, &none, nullptr), "release signals");
    redirect(null_device(), null_device());
    std::filesystem::current_path(folder);
    return command;
  });
}

void exec_program(Words command) {
  std::vector<char*> argv(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) argv[i] = command[i].data();
  execvp(argv[0], argv.data());
  throw Error(fmt::format("cannot run {}: {}", command[0], errno_text()));
}

std::filesystem::path folder_on_path(const std::string& program) {
  const std::string path = environment("PATH").value_or("");
  for (const std::string_view entry : split(path, ':')) {
    auto folder = std::filesystem::absolute(entry.empty() ? "." : entry);
    if (access((folder / program).c_str(), X_OK) == 0) return folder;
  }
  return {};
}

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

Child::Child(const HeldSignals& signals, const std::function<Words()>& prepare)
    : pid_(spawn(
          [&] {
            checked(prctl(PR_SET_PDEATHSIG, SIGKILL), "tie a program to its parent");
            Words command = prepare();
            checked(sigprocmask(SIG_UNBLOCK, &signals.held(), nullptr), "release signals");
            return command;
          },
          "gpubatch: ")) {}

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
