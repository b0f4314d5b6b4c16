#pragma once

#include <future>
#include <string>
#include <vector>

#include "engine/model/seat.hpp"
#include "engine/model/settings.hpp"
#include "mpi/communicator.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {

/// Gives each rank its GPU and its cores.
class Placement {
 public:
  /// Starts CUDA in the background, while the inputs are found. MPI must be up by then: its start
  /// rewrites the environment, which crashes a driver that is reading it on another thread.
  Placement(const mpi::Session& session, const Settings& settings, bool may_bind);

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
