#pragma once

#include "batch/job/job.hpp"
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

/// Gives the run in `folder`, which is absolute, what the jobs of its layout need: their folders
/// and the snapshot. Then finds on the login node what would fail in them. `waits` says that other
/// runs come first, and may yet make files.
/// Gives the warnings of its dry runs.
Words prepare(const Job& job, const std::filesystem::path& folder, bool waits, Draft& draft);

/// Where the job of a point, or of a pack, with that number runs.
std::filesystem::path job_folder(const Job& job, const std::filesystem::path& run, size_t number);

/// The job of a run as it was last submitted, whatever has become of its file, with `changes` on
/// top. `site` is empty for the run's own.
Job job_of(const SubmittedRun& run, const Words& changes, const std::string& site);

/// Submits what is not complete again, in its own folders: one `point`, a run's points, or a
/// pipeline's steps and all that come after those. False if there is nothing. A run waits for the
/// same runs as before. If a job is refused by anything but the scheduler, all is as it was.
bool resume(std::span<SubmittedRun> runs, std::span<Job> jobs, std::optional<size_t> point,
            const std::filesystem::path& gpubatch);

}  // namespace gpubatch::batch
