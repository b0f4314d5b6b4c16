#pragma once

#include "batch/job/job.hpp"
#include "batch/run/draft.hpp"

namespace gpubatch::batch {

/// Gives the run in `folder`, which is absolute, what the jobs of its layout need: their folders
/// and the snapshot. Then finds on the login node what would fail in them. `waits` says that other
/// runs come first, and may yet make files.
/// Gives the warnings of its dry runs.
Words prepare(const Job& job, const std::filesystem::path& folder, bool waits, Draft& draft);

/// Where the job of a point, or of a pack, with that number runs.
std::filesystem::path job_folder(const Job& job, const std::filesystem::path& run, size_t number);

}  // namespace gpubatch::batch
