#pragma once

#include "batch/script/dialect.hpp"
#include "batch/script/plan.hpp"

namespace gpubatch::batch {

/// The launcher of the MPI that was built with, and its flags.
Words mpirun_on_this_host(size_t ranks);

/// All but the successor, which is a script.
Plan plan_of(const Request& request);

/// For a job that is no pack, the script sets the point's variables.
Task task_of(const Job& job, const Point& point, const std::filesystem::path& gpubatch);

}  // namespace gpubatch::batch
