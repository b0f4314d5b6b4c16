#pragma once

#include "core/json.hpp"
#include "core/options.hpp"
#include "engine/model/runner.hpp"
#include "mpi/communicator.hpp"
#include "workloads/devices/findings.hpp"

namespace gpubatch::devices {

/// --test and its options.
class Examination {
 public:
  Examination(const engine::Job& job, const Options& options);

  /// One rank's figures. A device that fails outright is a finding too. Collective.
  [[nodiscard]] Json run(const engine::Placement& placement, const mpi::Communicator& ranks) const;

  /// Slowness that --inject plants must be judged, whatever the device.
  [[nodiscard]] bool injects_slowness() const { return fault_ == "slow"; }

 private:
  [[nodiscard]] bool injects(std::string_view fault, const engine::Placement& placement) const {
    return fault_ == fault && placement.rank == faulty_rank_;
  }
  [[nodiscard]] Orders orders_for(const engine::Placement& placement) const;

  size_t ranks_;
  double seconds_;
  std::optional<size_t> stated_memory_;
  unsigned block_size_;
  std::string fault_;
  size_t faulty_rank_ = 0;
};

}  // namespace gpubatch::devices
