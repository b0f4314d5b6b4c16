#pragma once

#include "batch/job/job.hpp"
#include "batch/run/run.hpp"

namespace gpubatch::batch {

/// The job of a run as it was last submitted, whatever has become of its file, with `changes` on
/// top. `site` is empty for the run's own.
Job job_of(const Run& run, const Words& changes, const std::string& site);

/// Submits the points that are not complete again, in their own folders. False if there are none.
/// It waits for the same runs as before. If it is refused, the run is as it was.
bool resume(Run& run, Job job, const std::filesystem::path& gpubatch);

}  // namespace gpubatch::batch
