#pragma once

#include <cstdint>
#include <cstring>

#include "gpubatch/numbers.hpp"

namespace gpubatch {

template <class To, class From>
GPUBATCH_FN To same_bits(From from) {  // std::bit_cast, callable from CUDA
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

/// IEEE binary16, as storage. Arithmetic happens in float.
struct Half {
  std::uint16_t bits;
};

GPUBATCH_FN inline float to_float(Half half) {
#ifdef __CUDA_ARCH__
  float value;
  asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(half.bits));
  return value;
#else
  // Free of branches, so that loops over it vectorise. The product rebiases the exponent.
  const std::uint32_t magnitude = half.bits & 0x7fffU;
  const auto scaled = same_bits<std::uint32_t>(same_bits<float>(magnitude << 13U) * 0x1p112F);
  const std::uint32_t not_finite = magnitude >= 0x7c00U ? 0x7f800000U : 0;
  return same_bits<float>(scaled | not_finite | (half.bits & 0x8000U) << 16U);
#endif
}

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

/// The upper half of a float, as storage.
struct BFloat16 {
  std::uint16_t bits;
};

GPUBATCH_FN inline float to_float(BFloat16 number) {
  return same_bits<float>(std::uint32_t{number.bits} << 16U);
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

}  // namespace gpubatch
