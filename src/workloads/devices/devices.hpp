#pragma once

#include <memory>

#include "engine/model/kernel.hpp"

namespace gpubatch::devices {

/// Task r runs on rank r, and adds the whole numbers below terms(r) into slot r of the partial.
struct Problem {};

constexpr size_t terms(size_t rank) { return (size_t{1} << 20) + rank; }

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::devices
