#pragma once

#include "batch/run/draft.hpp"
#include "batch/run/run.hpp"
#include "batch/script/dialect.hpp"

namespace gpubatch::batch {

/// What a script must wait for, of the runs in `folders`. Refuses one that cannot succeed any more,
/// and leaves out those that have: a scheduler may have forgotten either, and would start at once.
/// `steps` are runs that were submitted with this job. If one has failed already, the job is left
/// to find that out, as it would have a moment later.
Dependencies dependencies(const Job& job, const Words& folders, const Words& steps = {});

struct SubmitOptions {
  /// This program, as the compute nodes see it.
  std::filesystem::path gpubatch;
  /// New or empty. If not given, runs/NAME-TIME.
  std::filesystem::path folder;
  /// The folders of runs that must succeed first.
  Words after;
};

/// Checks the job, fills its folder and hands it over. If any of that fails, nothing is left.
SubmittedRun submit(const Job& job, const SubmitOptions& options);

/// The same for a pipeline, all of whose steps are checked before any is queued. Gives its folder.
std::filesystem::path submit_steps(std::span<const Job> steps, const SubmitOptions& options);

/// Makes `folder`, unless it is there and empty. If none is given, makes runs/NAME-TIME.
std::filesystem::path claim_folder(Draft& draft, const std::string& name,
                                   std::filesystem::path folder);

/// Writes the job and the scripts of its layout to the run's folder. Once the scheduler has taken
/// them, or may have, it keeps the draft and saves the run.
void hand_over(const Job& job, const std::filesystem::path& gpubatch, const Dependencies& after,
               Draft& draft, SubmittedRun& run);

/// The folders of the steps that the one in `folder` names under `after`.
Words earlier_runs(const Job& job, const std::filesystem::path& folder);

}  // namespace gpubatch::batch
