#pragma once

#include <functional>

#include "engine/model/job.hpp"
#include "io/output/chunk_encoder.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Runs `finish` on rank 0, as mpi::on_root does. The encoding that it is given shares the slabs of
/// an output out over the ranks that can open its elements. Collective.
void finish_with_ranks(const mpi::Communicator& ranks, const Job& job, ThreadPool& threads,
                       const std::function<void(const io::Encoding&)>& finish);

}  // namespace gpubatch::engine
