#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/pipeline/busy_time.hpp"
#include "engine/plan/budget.hpp"

namespace gpubatch::engine {

/// Runs one task at a time, on a team of CPU threads or on a CUDA stream. This is all that the
/// pipeline knows of the difference. One thread drives a lane; each call returns when its buffers
/// may be reused.
class Lane {
 public:
  /// Each gets a piece in host memory, and its offset in the buffer; many run at once.
  using Producer = std::function<void(size_t offset, std::span<std::byte> piece)>;
  using Consumer = std::function<void(size_t offset, std::span<const std::byte> piece)>;

  struct Outcome {
    Interval busy;
    size_t fault = no_fault;
  };

  virtual ~Lane() = default;

  [[nodiscard]] virtual const Workspace& workspace() const = 0;
  /// For merging on the host.
  [[nodiscard]] virtual ThreadPool& threads() = 0;

  virtual void load(std::span<std::byte> buffer, const Producer& producer) = 0;
  virtual Outcome run(Work& work) = 0;
  virtual void unload(std::span<const std::byte> buffer, const Consumer& consumer) = 0;
  /// Merges two partials in the lane's own memory.
  virtual void merge(std::byte* left, const std::byte* right) = 0;
};

using Lanes = std::vector<std::unique_ptr<Lane>>;

Lanes make_cpu_lanes(const Blueprint& blueprint, const Budget& budget);
Lanes make_gpu_lanes(const Blueprint& blueprint, const Budget& budget, size_t device,
                     unsigned block_size);

/// A step of a task as a kernel sees it in `workspace`, but for the lane's own fields.
Work work_for(const Workspace& workspace, size_t number, const Task& task, size_t step);

}  // namespace gpubatch::engine
