#pragma once

#include "batch/run/draft.hpp"
#include "batch/run/run.hpp"
#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

struct SubmitOptions {
  /// This program, as the compute nodes see it.
  std::filesystem::path gpubatch;
  /// New or empty. If not given, runs/NAME-TIME.
  std::filesystem::path folder;
  /// The folders of runs that must succeed first.
  Words after;
};

/// Checks the job, fills its folder and hands it over. If any of that fails, nothing is left.
Run submit(const Job& job, const SubmitOptions& options);

/// Makes `folder`, unless it is there and empty. If none is given, makes runs/NAME-TIME.
std::filesystem::path claim_folder(Draft& draft, const std::string& name,
                                   std::filesystem::path folder);

/// Writes the job, and its scripts under the name `stem`, to the run's folder. Once the scheduler
/// has taken them, or may have, it keeps the draft and saves the run.
void hand_over(const Job& job, const Words& scripts, const std::string& stem,
               const Dependencies& after, Draft& draft, Run& run);

}  // namespace gpubatch::batch
