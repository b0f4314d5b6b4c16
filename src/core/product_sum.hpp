#pragma once

#include <bit>
#include <cstdint>

#include "core/dtype.hpp"

namespace gpubatch {

/// Σ aᵢbᵢ, with the factors widened to `Number`: double, int64 where that cannot overflow, or
/// Int128.
template <class Number>
struct ProductSum {
  Number total = 0;

  GPUBATCH_FN void add(Number a, Number b) { total += a * b; }
  GPUBATCH_FN friend ProductSum operator+(ProductSum a, ProductSum b) {
    return {a.total + b.total};
  }

  [[nodiscard]] GPUBATCH_FN bool overflows() const { return false; }
  [[nodiscard]] GPUBATCH_FN Number value() const { return total; }
};

/// Exact for any 64-bit factors, so only a final sum can overflow, and the order never matters.
template <>
struct ProductSum<Int128> {
  Uint128 low = 0;
  std::int64_t high = 0;  ///< in units of 2¹²⁸

  GPUBATCH_FN void add(Int128 a, Int128 b) {
    const Uint128 product = static_cast<Uint128>(a) * static_cast<Uint128>(b);
    *this = *this + ProductSum{product, product != 0 && (a < 0) != (b < 0) ? -1 : 0};
  }

  GPUBATCH_FN friend ProductSum operator+(ProductSum a, ProductSum b) {
    const Uint128 wrapped = a.low + b.low;
    return {wrapped, a.high + b.high + (wrapped < a.low ? 1 : 0)};
  }

  [[nodiscard]] GPUBATCH_FN bool overflows() const {
    return static_cast<Int128>(low) != value() || high != (value() < 0 ? -1 : 0);
  }
  [[nodiscard]] GPUBATCH_FN std::int64_t value() const { return static_cast<std::int64_t>(low); }
};

/// Calls `function` with a value of the Number that a sum of `terms` products of these types needs.
template <class Function>
decltype(auto) visit_sum_type(DType a, DType b, size_t terms, Function&& function) {
  if (is_float(a) || is_float(b)) return function(double{});
  const size_t bits = 8 * (size_of(a) + size_of(b)) + static_cast<size_t>(std::bit_width(terms));
  if (bits <= 63) return function(std::int64_t{});
  return function(Int128{});
}

}  // namespace gpubatch
