#pragma once

#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

// What launchers tell the processes that they start, and what they must be told.
namespace gpubatch::batch {

std::optional<size_t> launcher_rank();

/// Whether a variable would make a program take itself for one rank of a launch.
bool ties_to_launcher(const std::string& name);

/// Open MPI's `mpirun ...`, with -x for each variable that the shell `pid` has set or changed since
/// it started, except those that describe this node.
Words with_exports_of(const std::string& pid, Words mpirun);

/// MPICH's `mpirun ...`, held to the variables that do not describe this node. By itself it would
/// give every node the first one's GPUs.
Words with_environment_of(const std::string& pid, Words mpirun);

}  // namespace gpubatch::batch
