#pragma once

#include "engine/model/job.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// find_inputs on rank 0, with the answer sent to every rank. Collective.
Inputs share_inputs(const Settings& settings, const mpi::Communicator& ranks);

/// `read` if every rank sees the files that rank 0 does, and else `scatter`. Collective.
Distribution choose_distribution(const Inputs& inputs, const Settings& settings,
                                 const mpi::Communicator& ranks);

}  // namespace gpubatch::engine
