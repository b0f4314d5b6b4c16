#pragma once

#include <cstdint>

#include "gpubatch/detail/stored.hpp"

// From numbers to stored elements.
namespace gpubatch {

using detail::BFloat16;
using detail::Bool;
using detail::Half;
using detail::same_bits;
using detail::to_float;

/// Rounds to nearest, ties to even.
GPUBATCH_FN inline Half to_half(float value) {
#ifdef __CUDA_ARCH__
  Half half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half.bits) : "f"(value));
  return half;
#else
  const auto bits = same_bits<std::uint32_t>(value);
  const std::uint32_t magnitude = bits & 0x7fffffffU;
  std::uint32_t result = 0;
  if (magnitude >= same_bits<std::uint32_t>(0x1p16F)) {
    result = magnitude > 0x7f800000U ? 0x7e00U : 0x7c00U;
  } else if (magnitude < same_bits<std::uint32_t>(0x1p-14F)) {
    // Floats next to 0.5 are spaced like subnormal halves, so the addition does the rounding.
    result = same_bits<std::uint32_t>(same_bits<float>(magnitude) + 0.5F) & 0xffffU;
  } else {
    const std::uint32_t rebiased = magnitude - (112U << 23U);
    result = (rebiased + 0xfffU + (rebiased >> 13U & 1U)) >> 13U;
  }
  return {static_cast<std::uint16_t>(result | (bits >> 16U & 0x8000U))};
#endif
}

/// Rounds to nearest, ties to even.
GPUBATCH_FN inline BFloat16 to_bfloat16(float value) {
  const auto bits = same_bits<std::uint32_t>(value);
  const bool is_nan = (bits & 0x7fffffffU) > 0x7f800000U;
  const std::uint32_t rounded = is_nan ? bits | 0x400000U : bits + 0x7fffU + (bits >> 16U & 1U);
  return {static_cast<std::uint16_t>(rounded >> 16U)};
}

/// A float whose last bit is set if any were lost, so that rounding it to 16 bits is rounding once.
template <class Number>
GPUBATCH_FN float sticky_float(Number number) {
  const auto wide = static_cast<double>(number);
  const auto nearest = static_cast<float>(wide);
  const double kept = nearest;
  if (!(kept < wide || kept > wide)) return nearest;
  const bool overshot = (kept > wide) == (wide > 0);
  return same_bits<float>((same_bits<std::uint32_t>(nearest) - (overshot ? 1U : 0U)) | 1U);
}

/// The inverse of value_of.
template <class Stored, class Number>
GPUBATCH_FN Stored stored_as(Number number) {
  if constexpr (std::is_same_v<Stored, Half>) {
    return to_half(sticky_float(number));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return to_bfloat16(sticky_float(number));
  } else if constexpr (std::is_same_v<Stored, Bool>) {
    return {static_cast<std::uint8_t>(number != 0)};
  } else {
    return static_cast<Stored>(number);
  }
}

/// Stores into an array of a type that result_type gives.
template <class Number>
GPUBATCH_FN void store_result(DType dtype, std::byte* array, size_t index, Number value) {
  const auto put = [&]<class Stored>(Stored) {
    reinterpret_cast<Stored*>(array)[index] = stored_as<Stored>(value);
  };
  if (dtype == DType::float16) put(Half{});
  if (dtype == DType::float32) put(float{});
  if (dtype == DType::float64) put(double{});
  if (dtype == DType::int64) put(std::int64_t{});
}

}  // namespace gpubatch
