#pragma once

#include "batch/job/point_text.hpp"

namespace gpubatch::batch {

/// Inputs, then options: those that follow from the resources, the job's own, and the sweep's.
Words workload_arguments(const Job& job, const Point& point, const PointText& text);

/// The keys of a workload's sweep that are none of its options, and stand in some {{name}}.
Words free_names_of(const Job& job);

/// Refuses a sweep whose points would write the same file.
void check_distinct_outputs(const Job& job);

}  // namespace gpubatch::batch
