#pragma once

#include "core/dtype.hpp"
#include "core/product_sum.hpp"
#include "core/simd.hpp"

namespace gpubatch::cpu {

/// How many elements are widened at a time: few enough to stay in the nearest cache.
inline constexpr size_t block_size = 1024;

inline constexpr size_t dot_lanes = 16;

/// Needs a count that is a multiple of dot_lanes, and a Number that vector instructions can add.
template <class Number>
Number dot_by_lanes(const Number* a, const Number* b, size_t count);

/// Σ aᵢbᵢ, in an order that `count` alone fixes. Inline, or a call would cost more than a short
/// row.
template <class Number>
inline ProductSum<Number> dot(const Number* a, const Number* b, size_t count) {
  ProductSum<Number> sum;
  size_t done = 0;
  if constexpr (sizeof(Number) == 8) {
    done = count - count % dot_lanes;
    if (done > 0) sum.total = dot_by_lanes(a, b, done);
  }
  for (size_t i = done; i < count; ++i) sum.add(a[i], b[i]);
  return sum;
}

inline bool all_finite(const double* values, size_t count) {
  return vectorised([=] {
    std::uint64_t flags = 0;
    // NOLINTNEXTLINE(misc-redundant-expression): x - x is 0 only if x is finite
    for (size_t i = 0; i < count; ++i) flags |= same_bits<std::uint64_t>(values[i] - values[i]);
    return flags == 0;
  });
}

}  // namespace gpubatch::cpu
