#pragma once

#include <sys/types.h>

#include <csignal>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

struct Finished {
  /// "PROGRAM failed with status N: ...", in its own words.
  [[nodiscard]] std::string failure_of(const std::string& program) const;

  int status = 0;
  std::string out;
  std::string err;
};

struct SpawnOptions {
  /// The working folder; if empty, that of this process.
  std::filesystem::path folder;
  /// Says, by name, which environment variables the program must not see.
  std::function<bool(const std::string&)> hides;
  /// Variables that it gets unless they are set already.
  std::map<std::string, std::string> defaults{};
};

/// The result of a system call. Throws "cannot ACTION: ..." if it is negative.
int checked(int result, const char* action);

void set_variable(const std::string& name, const std::string& value);
/// Unsets each environment variable whose name `hides` picks.
void hide_variables(const std::function<bool(const std::string&)>& hides);
/// Makes it the current folder, to programs that read $PWD too.
void enter_folder(const std::filesystem::path& folder);
/// Gives this process no input, and sends its output and errors there.
void redirect(const File& out, const File& err);

/// Runs a program to its end, with no shell and no input.
Finished run_program(const Words& command, const SpawnOptions& options = {});

/// Starts a program in a session of its own, so that it outlives the terminal. Gives its pid.
int start_detached(const Words& command, const std::filesystem::path& folder);

/// Replaces this process.
[[noreturn]] void exec_program(Words command);

/// The first folder on PATH that has the program; empty if none does.
std::filesystem::path folder_on_path(const std::string& program);
inline bool is_on_path(const std::string& program) { return !folder_on_path(program).empty(); }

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
  [[nodiscard]] const sigset_t& held() const { return held_; }

 private:
  sigset_t held_{};
  bool was_told_to_end_ = false;
};

/// How a program ended.
struct Exit {
  /// The exit status, as a shell gives it.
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
  /// Returns nothing while the child runs, and its exit only once.
  [[nodiscard]] std::optional<Exit> reap() const;

 private:
  pid_t pid_;
};

}  // namespace gpubatch::batch
