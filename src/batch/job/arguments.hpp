#pragma once

#include "batch/job/point_text.hpp"

namespace gpubatch::batch {

/// Inputs, then options: those that follow from the resources, the job's own, and the sweep's.
Words workload_arguments(const Job& job, const Point& point, const PointText& text);

/// The program and arguments of a `command`.
Words command_arguments(const Job& job, const Point& point, const PointText& text);

/// Refuses a sweep whose points would write the same file.
void check_distinct_outputs(const Job& job);

}  // namespace gpubatch::batch
