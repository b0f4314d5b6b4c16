#pragma once

#include "batch/job/site.hpp"
#include "core/options.hpp"

namespace gpubatch::cli {

struct JobCommand {
  std::string name;
  /// "JOB"; "[RUN]" if it may be left out; with "..." if there may be many.
  std::string operand;
  std::string purpose;
  std::vector<Option> accepted;
  int (*action)(const Options&);

  /// Gives the exit status.
  [[nodiscard]] int run(std::vector<std::string> arguments) const;
};

const std::vector<JobCommand>& job_commands();

/// The one that --site names, or else the default.
batch::Site load_site(const Options& options);

}  // namespace gpubatch::cli
