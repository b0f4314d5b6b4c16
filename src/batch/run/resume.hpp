#pragma once

#include "batch/job/job.hpp"
#include "batch/run/run.hpp"

namespace gpubatch::batch {

/// The job of a run as it was last submitted, whatever has become of its file, with `changes` on
/// top. `site` is empty for the run's own.
Job job_of(const SubmittedRun& run, const Words& changes, const std::string& site);

/// Submits what is not complete again, in its own folders: one `point`, a run's points, or a
/// pipeline's steps and all that come after those. False if there is nothing. A run waits for the
/// same runs as before. If a job is refused by anything but the scheduler, all is as it was.
bool resume(std::span<SubmittedRun> runs, std::span<Job> jobs, std::optional<size_t> point,
            const std::filesystem::path& gpubatch);

}  // namespace gpubatch::batch
