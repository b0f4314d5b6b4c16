#pragma once

#include "batch/job/point_text.hpp"

namespace gpubatch::batch {

/// Inputs, then options: those that follow from the resources, the job's own, and the sweep's.
Words workload_arguments(const Job& job, const Point& point, const PointText& text);

/// The keys of a workload's sweep that are none of its options, and stand in some {{name}}.
Words free_names_of(const Job& job);

/// Refuses a sweep whose points would write the same file.
void check_distinct_outputs(const Job& job);

/// The program and arguments of a `command`.
Words command_arguments(const Job& job, const Point& point, const PointText& text);

/// The job's `workdir`, from the job file's folder. Empty if it has none.
std::string workdir_of(const Job& job, const PointText& text);

/// Warns where a command names a file beside the job file that it will not find, or will find as it
/// is then and not in its snapshot.
void warn_of_missed_files(const Job& job, ExpansionBudget& budget);

}  // namespace gpubatch::batch
