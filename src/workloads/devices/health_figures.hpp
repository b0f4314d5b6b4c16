#pragma once

#include <array>
#include <string_view>

#include "core/json.hpp"
#include "gpu/health.hpp"

namespace gpubatch::devices {

/// The faults of --inject that alter NVML's reading.
inline constexpr std::array health_faults{"ecc", "pcie", "remap", "hot", "throttle", "replays"};

/// Any other `fault` changes nothing.
void plant(std::string_view fault, gpu::Health& health);

/// Keys for a device's entry in the result.
Json figures_of(const gpu::Health& health);

}  // namespace gpubatch::devices
