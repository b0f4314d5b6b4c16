#pragma once

#include <future>
#include <string>
#include <vector>

#include "engine/seat.hpp"
#include "engine/settings.hpp"
#include "mpi/communicator.hpp"

namespace gpubatch::engine {

/// Gives each rank its GPU and its cores.
class Placement {
 public:
  /// Comes before MPI starts: CUDA takes as long to start, and the two can overlap.
  Placement(const Settings& settings, bool uses_blas);

  /// Every rank's seat. Collective.
  std::vector<Seat> settle(const mpi::Communicator& ranks);

 private:
  [[nodiscard]] Seat claim_gpu(size_t local_rank);
  void claim_cores(Seat& seat, const mpi::Communicator& host) const;

  const Settings& settings_;
  bool may_bind_;
  std::future<gpu::Census> census_;
};

/// The thread count for a rank that has `cores` to itself.
size_t threads_for(size_t cores, const Settings& settings);

}  // namespace gpubatch::engine
