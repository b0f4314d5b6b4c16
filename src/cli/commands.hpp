#pragma once

#include <optional>
#include <string>
#include <vector>

#include "batch/job/site.hpp"
#include "cli/target.hpp"
#include "core/options.hpp"

namespace gpubatch::cli {

struct JobCommand {
  std::string name;
  /// "JOB"; "[RUN]" if it may be left out; with "..." if there may be many.
  std::string operand;
  std::string purpose;
  std::vector<Option> accepted;
  int (*action)(const Options&);

  /// Runs the command, and returns its exit status.
  [[nodiscard]] int run(std::vector<std::string> arguments) const;
};

const std::vector<JobCommand>& job_commands();

/// Loads the site that --site names, or else the default one.
batch::Site load_site(const Options& options);

/// `gpubatch check`. `shared` are the options that it has in common with `submit`.
JobCommand check_command(std::vector<Option> shared);

JobCommand logs_command();

JobCommand report_command();

JobCommand status_command(const Option& wait);

/// Which points of a sweep get a line.
enum class Detail {
  /// All of a small sweep. A large one, and a step, get counts and their first failures.
  usual,
  all,
  failed
};

std::string status_table(const Target& target, const std::vector<batch::RunStatus>& found,
                         Detail detail = Detail::usual);

/// `new` and `build`, for a user's own workload.
const std::vector<JobCommand>& kernel_commands();

/// Runs one of the commands that job scripts and the Python package call, and gives its status.
/// Returns nothing if `name` is not such a command.
std::optional<int> run_script_command(const std::string& name,
                                      const std::vector<std::string>& arguments);

}  // namespace gpubatch::cli
