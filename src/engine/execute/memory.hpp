#pragma once

#include "core/host_memory.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::engine {

/// A buffer on the side where kernels run.
class Memory {
 public:
  Memory(Backend backend, size_t bytes)
      : host_(backend == Backend::cpu ? bytes : 0),
        device_(backend == Backend::gpu ? bytes : 0),
        bytes_(backend == Backend::gpu ? device_.data() : host_.data(), bytes) {}

  [[nodiscard]] std::span<std::byte> bytes() const { return bytes_; }

 private:
  HostBuffer host_;
  gpu::DeviceBuffer device_;
  std::span<std::byte> bytes_;
};

}  // namespace gpubatch::engine
