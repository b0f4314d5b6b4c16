#pragma once

#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::cpu {

inline bool all_finite(const double* values, size_t count) {
  return vectorised([=] {
    std::uint64_t flags = 0;
    // NOLINTNEXTLINE(misc-redundant-expression): x - x is 0 only if x is finite
    for (size_t i = 0; i < count; ++i) flags |= same_bits<std::uint64_t>(values[i] - values[i]);
    return flags == 0;
  });
}

}  // namespace gpubatch::cpu
