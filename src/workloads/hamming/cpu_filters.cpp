#include "workloads/hamming/cpu_filters.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "gpubatch/detail/simd.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace gpubatch::hamming {
namespace {

/// `Words` is 0 where it is known only at run time.
template <size_t Words>
Uint128 scalar_candidates(const std::byte* group, size_t count, const std::uint64_t* query,
                          size_t words, int limit) {
  return vectorised([=] {
    const size_t length = Words > 0 ? Words : words;
    const auto* code = reinterpret_cast<const std::uint64_t*>(group);
    Uint128 found = 0;
#pragma GCC unroll 4
    for (size_t i = 0; i < count; ++i, code += length) {
      int distance = 0;
      for (size_t word = 0; word < length; ++word)
        distance += std::popcount(code[word] ^ query[word]);
      if (distance <= limit) [[unlikely]]
        found |= Uint128{1} << i;
    }
    return found;
  });
}

#ifdef __x86_64__
// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes

/// AVX2 has no popcount, but its shuffle looks 32 nibbles up in a table at once. So codes are laid
/// out nibble by nibble, and each nibble of the query picks the table of distances to it.
void arrange_nibbles(const std::uint64_t* codes, size_t count, size_t words, std::byte* group) {
  const auto* bytes = reinterpret_cast<const std::byte*>(codes);
  for (size_t code = 0; code < count; ++code) {
    for (size_t i = 0; i < 8 * words; ++i, ++bytes) {
      group[2 * i * group_codes + code] = *bytes & std::byte{15};
      group[(2 * i + 1) * group_codes + code] = *bytes >> 4U;
    }
  }
}

alignas(32) constexpr auto nibble_distances = [] {
  std::array<std::array<std::uint8_t, 32>, 16> tables{};
  for (unsigned nibble = 0; nibble < 16; ++nibble) {
    for (unsigned i = 0; i < 32; ++i)
      tables[nibble][i] = static_cast<std::uint8_t>(std::popcount(nibble ^ i % 16));
  }
  return tables;
}();

[[gnu::target("avx2")]] Uint128 nibble_candidates(const std::byte* group, size_t /*count*/,
                                                  const std::uint64_t* query, size_t words,
                                                  int limit) {
  constexpr size_t vectors = group_codes / 32;
  const auto* tables = reinterpret_cast<const __m256i*>(nibble_distances.data());
  const auto* nibbles = reinterpret_cast<const __m256i*>(group);
  // A byte cannot hold a long code's distance, so those are added up in 16 bits, in even and odd
  // codes.
  const bool is_long = limit >= 255;
  __m256i sums[vectors]{};
  __m256i even[vectors]{};
  __m256i odd[vectors]{};
  for (size_t word = 0; word < words; ++word) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(query + word);
#pragma GCC unroll 1
    for (size_t i = 0; i < 8; ++i, nibbles += 2 * vectors) {
      const __m256i low = tables[bytes[i] & 15U];
      const __m256i high = tables[bytes[i] >> 4U];
      for (size_t v = 0; v < vectors; ++v) {
        sums[v] = _mm256_adds_epu8(
            sums[v], _mm256_add_epi8(_mm256_shuffle_epi8(low, nibbles[v]),
                                     _mm256_shuffle_epi8(high, nibbles[vectors + v])));
      }
    }
    for (size_t v = 0; is_long && v < vectors; ++v) {
      even[v] = _mm256_add_epi16(even[v], _mm256_and_si256(sums[v], _mm256_set1_epi16(0xff)));
      odd[v] = _mm256_add_epi16(odd[v], _mm256_srli_epi16(sums[v], 8));
      sums[v] = _mm256_setzero_si256();
    }
  }

  Uint128 found = 0;
  for (size_t v = 0; v < vectors; ++v) {
    __m256i excess = _mm256_subs_epu8(sums[v], _mm256_set1_epi8(static_cast<char>(limit)));
    if (is_long) {
      const __m256i most = _mm256_set1_epi16(static_cast<short>(limit));
      const __m256i one = _mm256_set1_epi16(1);
      excess = _mm256_or_si256(
          _mm256_min_epu16(_mm256_subs_epu16(even[v], most), one),
          _mm256_slli_epi16(_mm256_min_epu16(_mm256_subs_epu16(odd[v], most), one), 8));
    }
    const int within = _mm256_movemask_epi8(_mm256_cmpeq_epi8(excess, _mm256_setzero_si256()));
    found |= Uint128{static_cast<std::uint32_t>(within)} << (32 * v);
  }
  return found;
}

/// Word by word, so that each lane of a vector counts one code.
void arrange_words(const std::uint64_t* codes, size_t count, size_t words, std::byte* group) {
  auto* arranged = reinterpret_cast<std::uint64_t*>(group);
  for (size_t code = 0; code < count; ++code) {
    for (size_t word = 0; word < words; ++word) arranged[word * group_codes + code] = *codes++;
  }
}

[[gnu::target("avx512f,avx512vpopcntdq")]] Uint128 word_candidates(const std::byte* group,
                                                                   size_t /*count*/,
                                                                   const std::uint64_t* query,
                                                                   size_t words, int limit) {
  constexpr size_t vectors = group_codes / 8;
  const auto* codes = reinterpret_cast<const __m512i*>(group);
  // Starting below zero by the limit leaves the sign bit set in just the hits.
  __m512i sums[vectors];
  for (__m512i& sum : sums) sum = _mm512_set1_epi64(-limit - 1);
  for (size_t word = 0; word < words; ++word) {
    const __m512i wanted = _mm512_set1_epi64(static_cast<long long>(query[word]));
    for (__m512i& sum : sums)
      sum = _mm512_add_epi64(sum, _mm512_popcnt_epi64(_mm512_xor_si512(*codes++, wanted)));
  }
  const __m512i zero = _mm512_setzero_si512();
  __m512i any = zero;
  for (const __m512i& sum : sums) any = _mm512_or_si512(any, sum);
  Uint128 found = 0;
  if (_mm512_cmplt_epi64_mask(any, zero) == 0) return found;
  for (size_t v = 0; v < vectors; ++v)
    found |= Uint128{_mm512_cmplt_epi64_mask(sums[v], zero)} << (8 * v);
  return found;
}

// NOLINTEND(modernize-avoid-c-arrays)
#endif

}  // namespace

Filter scalar_filter(size_t words) {
  switch (words) {
    case 1: return {nullptr, scalar_candidates<1>};
    case 2: return {nullptr, scalar_candidates<2>};
    case 4: return {nullptr, scalar_candidates<4>};
    default: return {nullptr, scalar_candidates<0>};
  }
}

Filter widest_filter(size_t words) {
#ifdef __x86_64__
  if (simd_level() == Simd::avx512 && __builtin_cpu_supports("avx512vpopcntdq")) {
    return {arrange_words, word_candidates};
  }
  if (simd_level() >= Simd::avx2) return {arrange_nibbles, nibble_candidates};
#endif
  return scalar_filter(words);
}

}  // namespace gpubatch::hamming
