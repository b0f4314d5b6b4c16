#pragma once

#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// Where a script will run, and after what.
struct Destination {
  /// This program, as the compute nodes see it.
  std::filesystem::path gpubatch;
  /// The run's folder, absolute. If empty, the script names one after its job id.
  std::filesystem::path folder;
  /// Schedulers need a log's folder to exist, so only then can the log go there.
  bool folder_exists = false;
  Dependencies after;
};

struct Script {
  std::string text;
  /// What its directives settle.
  Words subjects;
  /// What it expects under "jobs" in job.json. If its folder does not exist, it writes that itself.
  Words job_lines;
};

/// One for each part of the job.
std::vector<Script> render_scripts(const Job& job, const Destination& destination);

}  // namespace gpubatch::batch
