#pragma once

#include <filesystem>
#include <string>

namespace gpubatch::batch {

/// How a script came to its end.
struct JobEnd {
  std::filesystem::path folder;
  /// A workload's name, or "command".
  std::string kind;
  /// The script did not see its launch return: setup failed, or a signal came.
  bool early = false;
  int exit_status = 0;
  double seconds = 0;
};

/// Writes the record, unless a workload has left its own, and logs the end. Gives the status that
/// the script exits with, which is 0 only if the record says complete.
int end_job(JobEnd end);

}  // namespace gpubatch::batch
