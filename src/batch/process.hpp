#pragma once

#include <filesystem>
#include <functional>
#include <map>

#include "batch/words.hpp"

namespace gpubatch::batch {

struct Finished {
  int status = 0;
  std::string out;
  std::string err;
};

struct Surroundings {
  /// Empty for this process's.
  std::filesystem::path folder;
  /// Says, by name, which environment variables the program must not see.
  std::function<bool(const std::string&)> hides;
  /// Variables that it gets unless they are set already.
  std::map<std::string, std::string> defaults{};
};

/// The result of a system call. Throws "cannot ACTION: ..." if it is negative.
int checked(int result, const char* action);

/// What a shell would give for a result of waitpid: 128 + N after signal N.
int shell_status(int wait_status);

void set_variable(const std::string& name, const std::string& value);
/// Unsets each environment variable whose name `hides` picks.
void hide_variables(const std::function<bool(const std::string&)>& hides);
/// Makes it the current folder, to programs that read $PWD too.
void enter_folder(const std::filesystem::path& folder);

/// Runs a program to its end, with no shell and no input.
Finished run_program(const Words& command, const Surroundings& surroundings = {});

/// Its standard output. Throws with its own words if it fails.
std::string output_of(const Words& command, const Surroundings& surroundings = {});

/// Starts a program in a session of its own, so that it outlives the terminal. Gives its pid.
int start_detached(const Words& command, const std::filesystem::path& folder);

/// Replaces this process.
[[noreturn]] void exec_program(Words command);

/// The first folder on PATH that has the program; empty if none does.
std::filesystem::path folder_on_path(const std::string& program);
inline bool is_on_path(const std::string& program) { return !folder_on_path(program).empty(); }

}  // namespace gpubatch::batch
