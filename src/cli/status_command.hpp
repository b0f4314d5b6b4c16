#pragma once

#include "cli/job_commands.hpp"
#include "cli/target.hpp"

namespace gpubatch::cli {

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

}  // namespace gpubatch::cli
