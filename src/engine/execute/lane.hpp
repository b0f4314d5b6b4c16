#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/execute/busy_time.hpp"
#include "engine/plan/budget.hpp"

namespace gpubatch::engine {

/// Runs one task at a time, on a team of CPU threads or on a CUDA stream. This is all that the
/// pipeline knows of the difference. One thread drives a lane; each call returns when its host
/// buffers may be reused.
class Lane {
 public:
  /// Each gets a piece in host memory, and its offset in the buffer; many run at once.
  using Producer = std::function<void(size_t offset, std::span<std::byte> piece)>;
  using Consumer = std::function<void(size_t offset, std::span<const std::byte> piece)>;

  struct Report {
    Interval busy;
    size_t fault = no_fault;
  };

  virtual ~Lane() = default;

  /// For merging on the host.
  [[nodiscard]] virtual ThreadPool& threads() = 0;

  virtual void fill(std::span<std::byte> buffer, unsigned char byte) = 0;
  /// Within the lane's own side.
  virtual void copy(std::span<const std::byte> from, std::byte* to) = 0;
  virtual void load(std::span<std::byte> buffer, const Producer& producer) = 0;
  /// Returns when the kernel has ended.
  virtual Report run(Kernel& kernel, std::span<Work> works) = 0;
  virtual void unload(std::span<const std::byte> buffer, const Consumer& consumer) = 0;

  // For a GPU only.
  virtual void warm_up(Kernel& /*kernel*/, Work& /*work*/) {}
  /// Of two partials in the lane's own memory.
  virtual void merge(Kernel& /*kernel*/, std::byte* /*left*/, const std::byte* /*right*/) {}
};

/// A rank's lanes, which last from pass to pass.
class Lanes {
 public:
  virtual ~Lanes() = default;

  /// Makes them as the budget has them. `meanwhile` runs beside whatever of that is slow, and may
  /// use the lanes, but not to load or unload.
  virtual void arrange(const Budget& budget, const std::function<void()>& meanwhile) = 0;
  [[nodiscard]] virtual Lane& operator[](size_t number) = 0;
};

std::unique_ptr<Lanes> make_cpu_lanes();
std::unique_ptr<Lanes> make_gpu_lanes(unsigned block_size);

}  // namespace gpubatch::engine
