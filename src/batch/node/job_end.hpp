#pragma once

#include <csignal>
#include <filesystem>
#include <string>

#include "batch/run/run.hpp"

namespace gpubatch::batch {

inline constexpr int terminated_status = 128 + SIGTERM;

/// How a script came to its end.
struct JobEnd {
  std::filesystem::path folder;
  /// A workload's name, "command" or pack_kind.
  std::string kind;
  /// The script did not see its launch return: setup failed, or a signal came.
  bool early = false;
  int exit_status = 0;
  double seconds = 0;
  /// The peak memory of a command, or 0 if it was not measured.
  size_t peak_bytes = 0;
};

/// Writes the record, unless a workload has left its own, and holds it to a Plan's `expect`.
Verdict record_end(const JobEnd& end, const std::string& expect);
/// The line that tells the log how the job ended.
std::string end_line(const Verdict& verdict);

}  // namespace gpubatch::batch
