#pragma once

#include <optional>
#include <string>

#include "core/cores.hpp"
#include "gpu/runtime.hpp"

namespace gpubatch::engine {

/// Where a rank runs, and on what.
struct Placement {
  size_t rank = 0;
  std::string host{};
  size_t host_leader = 0;  ///< the lowest rank on its host
  std::optional<gpu::Device> gpu{};
  size_t visible_gpus = 0;
  std::string why_no_gpu{};
  Cores cores{};
  size_t threads = 1;
  /// Its share of what was free when the job began.
  size_t host_bytes = SIZE_MAX;
  size_t gpu_bytes = SIZE_MAX;

  /// The GPU's name, or "CPU (avx2)".
  std::string device{};
};

}  // namespace gpubatch::engine
