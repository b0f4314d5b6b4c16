#pragma once

#include <array>
#include <memory>

#include "engine/settings.hpp"

namespace gpubatch::engine {

/// A workload with its inputs and plan: what every rank knows before any work.
struct Blueprint {
  Blueprint(const Definition& definition, const Context& context);

  const Inputs& inputs;
  Backend backend;
  size_t ranks;
  std::unique_ptr<const Workload> workload;
  Plan plan;

  /// The bytes that the job streams: its inputs, and an output made of slices.
  [[nodiscard]] size_t streamed_bytes() const;
  [[nodiscard]] size_t output_element_bytes() const;
};

/// One lane's memory, laid out in an arena, and the kernel that works in it.
struct Workspace {
  Workspace(const Blueprint& blueprint, const KernelSetup& setup);

  std::array<std::span<std::byte>, max_inputs> inputs{};
  std::array<DType, max_inputs> dtypes{};
  std::span<std::byte> result;
  size_t* fault;
  std::unique_ptr<Kernel> kernel;
};

size_t workspace_bytes(const Blueprint& blueprint, size_t threads, unsigned block_size);

/// Refuses files that cannot be written, or that would replace an input or one another. `kept` is
/// where a checkpoint keeps the main output, if one does.
void check_destinations(const Blueprint& blueprint, const Options& options,
                        const std::filesystem::path& kept);

}  // namespace gpubatch::engine
