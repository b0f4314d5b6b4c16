#pragma once

#include "batch/job/job.hpp"

namespace gpubatch::batch {

/// The launcher of the MPI that was built with, and its flags.
Words mpirun_on_this_host(size_t ranks);

/// Shell words, in which run_folder_sign is the script's variable.
Words argument_words(const Words& arguments);

/// The shell command that starts the ranks of `point`. `arguments` are shell words already.
std::string launch_line(const Job& job, const Point& point, const Words& arguments);

}  // namespace gpubatch::batch
