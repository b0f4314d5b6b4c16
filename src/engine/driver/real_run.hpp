#pragma once

#include "core/stopwatch.hpp"
#include "engine/driver/record.hpp"
#include "engine/placement/placer.hpp"

namespace gpubatch::engine {

/// Finds the inputs, places the ranks, and runs the workload on them. Collective. A failure or an
/// early stop that all ranks know of is an mpi::AgreedError.
void real_run(const Settings& settings, const mpi::Communicator& ranks, Placer& placer,
              Record& record, const Stopwatch& since_start);

}  // namespace gpubatch::engine
