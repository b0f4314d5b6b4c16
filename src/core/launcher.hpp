#pragma once

#include <optional>
#include <string_view>

#include "core/arithmetic.hpp"

// What MPI's launchers tell a process through its environment, for use without MPI.
namespace gpubatch {

/// Whether an MPI launcher started this process. A batch script alone has a Slurm rank too.
bool launched_by_mpi();
/// Whether a launcher started this process as a rank other than 0.
bool launched_as_other_rank();
/// The rank of this process among all ranks, or nothing if no launcher says.
std::optional<size_t> launcher_rank();
/// Its rank among those of this host.
std::optional<size_t> local_rank();

/// Whether a variable is one that these go by.
bool is_rank_variable(std::string_view name);

}  // namespace gpubatch
