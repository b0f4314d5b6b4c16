#pragma once

#include <cstdint>
#include <cstring>

#include "gpubatch/numbers.hpp"

namespace gpubatch::detail {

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

/// The upper half of a float, as storage.
struct BFloat16 {
  std::uint16_t bits;
};

GPUBATCH_FN inline float to_float(BFloat16 number) {
  return same_bits<float>(std::uint32_t{number.bits} << 16U);
}

}  // namespace gpubatch::detail
