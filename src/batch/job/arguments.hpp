#pragma once

#include "batch/job/job.hpp"

namespace gpubatch::batch {

/// Inputs, then options: those that follow from the resources, the job's own, and the sweep's.
Words workload_arguments(const Job& job, const Point& point, const Values& placeholders);

/// The program and arguments of a `command`.
Words command_arguments(const Job& job, const Values& placeholders);

/// Refuses a sweep whose points would write the same file.
void check_distinct_outputs(const Job& job);

}  // namespace gpubatch::batch
