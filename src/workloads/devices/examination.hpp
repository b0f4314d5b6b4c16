#pragma once

#include "engine/workload.hpp"
#include "workloads/devices/findings.hpp"

namespace gpubatch::devices {

/// --test and its options.
class Examination {
 public:
  explicit Examination(const engine::Context& context);

  /// One rank's figures. A device that fails outright is a finding too.
  [[nodiscard]] Json run(const engine::Inspection& inspection) const;

  /// Slowness that --inject plants must be judged, whatever the device.
  [[nodiscard]] bool injects_slowness() const { return fault_ == "slow"; }

 private:
  [[nodiscard]] bool injects(std::string_view fault, const engine::Seat& seat) const {
    return fault_ == fault && seat.rank == faulty_rank_;
  }
  [[nodiscard]] Orders orders_for(const engine::Inspection& inspection) const;
  void add_health(const engine::Seat& seat, Json& figures) const;

  size_t ranks_;
  double seconds_;
  std::optional<size_t> stated_memory_;
  unsigned block_size_;
  std::string fault_;
  size_t faulty_rank_ = 0;
};

}  // namespace gpubatch::devices
