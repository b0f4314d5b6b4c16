// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: random bits for any counter, with no state to
// carry between ranks. NVRTC compiles this text too, and has no headers.

#ifndef __CUDACC_RTC__
#pragma once

#include "gpubatch/numbers.hpp"
#endif

namespace gpubatch::detail {

inline constexpr unsigned philox_round_count = 10;

struct PhiloxWords {
  unsigned v[4];  // NOLINT(modernize-avoid-c-arrays): NVRTC has no std::array
};

/// The halves of a 64-bit number.
struct Halves {
  unsigned low;
  unsigned high;
};

GPUBATCH_FN inline Halves halves_of(unsigned long long number) {
  return {static_cast<unsigned>(number), static_cast<unsigned>(number >> 32U)};
}

/// Left to itself, the GPU's compiler multiplies in 64 bits, with twice the instructions.
GPUBATCH_FN inline Halves wide_product(unsigned a, unsigned b) {
#ifdef __CUDA_ARCH__
  Halves product{};
  asm("{ .reg .b64 t; mul.wide.u32 t, %2, %3; mov.b64 {%0, %1}, t; }"
      : "=r"(product.low), "=r"(product.high)
      : "r"(a), "r"(b));
  return product;
#else
  return halves_of(static_cast<unsigned long long>(a) * b);
#endif
}

GPUBATCH_FN inline Halves philox_round_key(Halves key, unsigned round) {
  return {key.low + round * 0x9E3779B9U, key.high + round * 0xBB67AE85U};
}

GPUBATCH_FN inline PhiloxWords philox_round(PhiloxWords words, Halves round_key) {
  const Halves first = wide_product(words.v[0], 0xD2511F53U);
  const Halves second = wide_product(words.v[2], 0xCD9E8D57U);
  return {{second.high ^ words.v[1] ^ round_key.low, second.low,
           first.high ^ words.v[3] ^ round_key.high, first.low}};
}

/// `counter` and `stream` are the low and the high half of the algorithm's 128-bit counter.
GPUBATCH_FN inline PhiloxWords philox(unsigned long long seed, unsigned long long counter,
                                      unsigned long long stream = 0) {
  PhiloxWords words{{halves_of(counter).low, halves_of(counter).high, halves_of(stream).low,
                     halves_of(stream).high}};
  for (unsigned round = 0; round < philox_round_count; ++round)
    words = philox_round(words, philox_round_key(halves_of(seed), round));
  return words;
}

}  // namespace gpubatch::detail
