#pragma once

#include <optional>

#include "batch/script/plan.hpp"

// What launchers tell the processes that they start, and what they must be told.
namespace gpubatch::batch {

std::optional<size_t> launcher_rank();

/// Whether a variable would make a program take itself for one rank of a launch.
bool ties_to_launcher(const std::string& name);

/// The job's launcher, told to take along the variables that do not describe this node.
Words launcher_command(const Assignment& job);

}  // namespace gpubatch::batch
