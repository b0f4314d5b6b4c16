#pragma once

#include <future>
#include <string>
#include <vector>

#include "engine/model/placement.hpp"
#include "engine/model/settings.hpp"
#include "mpi/communicator.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {

/// Gives each rank its GPU and its cores.
class Placer {
 public:
  /// Starts CUDA in the background, while the inputs are found. MPI must be up by then: its start
  /// rewrites the environment, which crashes a driver that is reading it on another thread.
  Placer(const mpi::Session& session, const Settings& settings, bool may_bind);

  /// Every rank's placement. Collective.
  std::vector<Placement> place(const mpi::Communicator& ranks);

 private:
  [[nodiscard]] Placement claim_gpu(size_t local_rank);
  void claim_cores(Placement& placement, const mpi::Communicator& host) const;

  const Settings& settings_;
  bool may_bind_;
  std::future<gpu::DeviceCount> census_;
};

/// The thread count for a rank that has `cores` to itself.
size_t threads_for(size_t cores, const Settings& settings);

}  // namespace gpubatch::engine
