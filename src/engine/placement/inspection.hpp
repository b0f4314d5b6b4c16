#pragma once

#include "engine/workload.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Runs Workload::inspect on every rank at once, and returns the list of their answers. Collective.
Json inspect_ranks(const Workload& workload, const mpi::Communicator& ranks, const Seat& seat,
                   size_t memory_bytes);

}  // namespace gpubatch::engine
