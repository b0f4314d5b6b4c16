#pragma once

#include "engine/model/job.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Gives every rank the inputs that rank 0 has found. Collective.
Inputs share_inputs(std::vector<io::Manifest> manifests, const mpi::Communicator& ranks);

/// `read` if every rank sees the files that rank 0 does, and need not unpack what the others do.
/// Otherwise `scatter`. Collective.
Distribution choose_distribution(const Inputs& inputs, const Settings& settings,
                                 const mpi::Communicator& ranks);

}  // namespace gpubatch::engine
