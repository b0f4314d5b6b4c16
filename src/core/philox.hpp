#pragma once

#include <cstdint>

#include "core/arithmetic.hpp"

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: random bits for any counter, with no state to
// carry between ranks.
namespace gpubatch {

struct PhiloxWords {
  std::uint32_t v[4];  // NOLINT(modernize-avoid-c-arrays): cheap to compile for the GPU too
};

inline constexpr std::uint32_t philox_multiplier_0 = 0xD2511F53;
inline constexpr std::uint32_t philox_multiplier_1 = 0xCD9E8D57;
inline constexpr std::uint32_t philox_key_step_0 = 0x9E3779B9;
inline constexpr std::uint32_t philox_key_step_1 = 0xBB67AE85;

GPUBATCH_FN inline PhiloxWords philox_rounds(PhiloxWords words, std::uint32_t key_0,
                                             std::uint32_t key_1) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t first = std::uint64_t{philox_multiplier_0} * words.v[0];
    const std::uint64_t second = std::uint64_t{philox_multiplier_1} * words.v[2];
    words = {{low(second >> 32U) ^ words.v[1] ^ key_0, low(second),
              low(first >> 32U) ^ words.v[3] ^ key_1, low(first)}};
    key_0 += philox_key_step_0;
    key_1 += philox_key_step_1;
  }
  return words;
}

GPUBATCH_FN inline PhiloxWords philox(std::uint64_t seed, std::uint64_t counter,
                                      std::uint64_t stream = 0) {
  const auto low = [](std::uint64_t value) { return static_cast<std::uint32_t>(value); };
  return philox_rounds({{low(counter), low(counter >> 32U), low(stream), low(stream >> 32U)}},
                       low(seed), low(seed >> 32U));
}

/// Between 0 and 1, and neither of them.
GPUBATCH_FN inline double open_uniform(PhiloxWords words) {
  return (static_cast<double>(std::uint64_t{words.v[0]} << 20U | words.v[1] >> 12U) + 0.5) *
         0x1p-52;
}

}  // namespace gpubatch
