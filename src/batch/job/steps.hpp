#pragma once

#include "batch/job/job_file.hpp"

namespace gpubatch::batch {

/// A job for each entry of the file's `steps`, with the other keys as defaults and the file's
/// changes on top. Each comes after those that it waits for, and otherwise as written.
std::vector<JobFile> split_into_steps(const JobFile& file);

}  // namespace gpubatch::batch
