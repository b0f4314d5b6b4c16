#pragma once

#include "core/stopwatch.hpp"
#include "engine/driver/record.hpp"
#include "engine/placement/placer.hpp"
#include "mpi/session.hpp"

namespace gpubatch::engine {

/// Owns MPI and this rank's device. A process has one in its life, since MPI starts only once.
class Session {
 public:
  explicit Session(const Settings& settings);

  [[nodiscard]] const mpi::Communicator& ranks() const { return ranks_; }
  /// Finds the inputs, places the ranks, and runs the workload on them. Collective. A failure or an
  /// early stop that all ranks know of is an mpi::AgreedError.
  void run(const CommandLine& command, Record& record, const Stopwatch& since_start);

 private:
  const Settings& settings_;
  bool may_bind_;
  mpi::Session mpi_;
  Placer placer_;
  mpi::Communicator ranks_;
};

}  // namespace gpubatch::engine
