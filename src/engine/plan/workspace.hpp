#pragma once

#include <memory>

#include "engine/model/job.hpp"
#include "engine/model/pass.hpp"

namespace gpubatch::engine {

/// One lane's memory for a pass, laid out in an arena, and the kernel that works in it.
struct Workspace {
  Workspace(const Job& job, const Pass& pass, const KernelSetup& setup);

  /// A step of a task as the kernel sees it here, but for the lane's own fields.
  [[nodiscard]] Work work_for(size_t number, const Task& task, size_t step) const;

  struct Buffer {
    DType dtype;
    std::span<std::byte> bytes;
  };

  size_t* fault;
  std::unique_ptr<Kernel> kernel;
  std::vector<Buffer> inputs;
  std::vector<Buffer> outputs;
  /// On a GPU, one for each task of a batch. A CPU kernel works in the merge tree's memory.
  std::span<std::byte> partials;
};

size_t workspace_bytes(const Job& job, const Pass& pass, size_t threads);

/// The bytes that a pass streams: its inputs, and its arrays.
size_t streamed_bytes(const Job& job, const Pass& pass);

}  // namespace gpubatch::engine
