// Take a code c with z zeros, and a query q with n ones, both of B bits. Let m count c's ones in
// the planes that q picks. Those are its ones, or its zeros if they are fewer. Then
//
//     distance = B + n - (z + 2m)   for its ones,
//     distance = n - B + (z + 2m)   for its zeros.
//
// So at most half of the planes are added, and a carry-save adder takes two instructions for each.

#include "algorithms/hamming/cpu_planes.hpp"

#include <algorithm>
#include <bit>
#include <span>

#include "core/simd.hpp"

namespace gpubatch::hamming {
namespace {

using Plane = Planes::Plane;

/// Planes are added 32 at a time, into digits that stay in registers.
constexpr size_t low_digits = 5;
constexpr size_t batch = size_t{1} << low_digits;
constexpr size_t most_digits = 17;

using Vector128 [[gnu::vector_size(16), gnu::may_alias]] = std::uint64_t;
using Vector256 [[gnu::vector_size(32), gnu::may_alias]] = std::uint64_t;
using Vector512 [[gnu::vector_size(64), gnu::may_alias]] = std::uint64_t;

/// Calls `loop` with a null pointer to the processor's own vector type.
template <class Loop>
auto with_widest_vector(const Loop& loop) {
#ifdef __x86_64__
  if (simd_level() == Simd::avx512)
    return detail::run_with_avx512([&] { return loop(static_cast<Vector512*>(nullptr)); });
  if (simd_level() == Simd::avx2)
    return detail::run_with_avx2([&] { return loop(static_cast<Vector256*>(nullptr)); });
#endif
  return detail::run_with_baseline([&] { return loop(static_cast<Vector128*>(nullptr)); });
}

/// The same part of every plane.
template <class Vector>
struct Column {
  static constexpr size_t count = sizeof(Plane) / sizeof(Vector);

  Column(Plane* planes, size_t part) : top(reinterpret_cast<Vector*>(planes) + part) {}
  Vector& operator[](size_t plane) const { return top[plane * count]; }

  Vector* top;
};

// NOLINTBEGIN(modernize-avoid-c-arrays): std::array would drop the vector types' attributes

/// Adds 2^Digits planes to as many `digits`, and leaves what overflows them in `carry`.
template <size_t Digits, class Vector>
void add_planes(Column<Vector> planes, const std::uint16_t* picks, Vector* digits, Vector& carry) {
  if constexpr (Digits == 0) {
    carry = planes[*picks];
  } else {
    Vector a;
    Vector b;
    add_planes<Digits - 1>(planes, picks, digits, a);
    add_planes<Digits - 1>(planes, picks + (1U << (Digits - 1)), digits, b);
    Vector& digit = digits[Digits - 1];
    const Vector before = digit;
    digit = before ^ a ^ b;
    // AVX-512 has one instruction for any function of three; the others can reuse before ^ a.
    carry = sizeof(Vector) == 64 ? (before & a) | (b & (before | a))
                                 : (before & a) | (b & (before ^ a));
  }
}

/// Marks the codes for which z + 2m is at least `least`.
template <class Vector>
void mark_at_least(Column<Vector> planes, Column<Vector> zeros, size_t digits,
                   std::span<const std::uint16_t> picks, unsigned least, Vector& marks) {
  Vector low[low_digits];
  Vector high[most_digits - 1 - low_digits];
  const size_t high_digits = digits - 1 - low_digits;
  for (size_t i = 0; i < low_digits; ++i) low[i] = zeros[1 + i];
  for (size_t first = 0; first < picks.size(); first += batch) {
    Vector carry;
    add_planes<low_digits>(planes, &picks[first], low, carry);
    for (size_t i = 0; i < high_digits; ++i) {
      const Vector before = first == 0 ? zeros[1 + low_digits + i] : high[i];
      high[i] = before ^ carry;
      carry &= before;
    }
  }
  // From the lowest digit up, a higher one overrules all below it.
  Vector verdict = ~Vector{};
  const auto compare = [&](const Vector& digit) {
    const Vector wanted_zero = Vector{} + (std::uint64_t{least & 1U} - 1);
    verdict = (digit & verdict) | (wanted_zero & (digit | verdict));
    least >>= 1U;
  };
  compare(zeros[0]);
  for (const Vector& digit : low) compare(digit);
  for (size_t i = 0; i < high_digits; ++i) compare(high[i]);
  marks = verdict;
}

// NOLINTEND(modernize-avoid-c-arrays)

/// Turns the 64 x 64 bits in each lane of 64 planes, by swapping ever smaller blocks.
template <class Vector>
void transpose(Column<Vector> rows) {
  std::uint64_t mask = 0xffff'ffff;
#pragma GCC unroll 6
  for (unsigned width = 32; width > 0; width /= 2, mask ^= mask << width) {
    for (unsigned row = 0; row < 64; row = (row + width + 1) & ~width) {
      const Vector moving = ((rows[row] >> width) ^ rows[row + width]) & mask;
      rows[row] ^= moving << width;
      rows[row + width] ^= moving;
    }
  }
}

}  // namespace

Planes::Planes(size_t words, size_t most_queries, Arena& scratch)
    : bits_(64 * words),
      digits_(std::bit_width(2 * bits_)),
      planes_(scratch.take<Plane>(bits_ + 1)),
      zeros_(scratch.take<Plane>(64)),
      picks_(scratch.take<std::uint16_t>(most_queries * bits_ / 2)),
      ones_(scratch.take<std::uint16_t>(most_queries)) {}

void Planes::set_queries(const std::uint64_t* queries, size_t count) {
  const size_t words = bits_ / 64;
  vectorised([&] {
    for (size_t query = 0; query < count; ++query, queries += words) {
      size_t ones = 0;
      for (size_t word = 0; word < words; ++word)
        ones += static_cast<size_t>(std::popcount(queries[word]));
      ones_[query] = static_cast<std::uint16_t>(ones);
      std::uint16_t* pick = picks_ + query * bits_ / 2;
      std::fill_n(pick, bits_ / 2, static_cast<std::uint16_t>(bits_));
      for (size_t word = 0; word < words; ++word) {
        for (auto rest = 2 * ones > bits_ ? ~queries[word] : queries[word]; rest != 0;
             rest &= rest - 1)
          *pick++ =
              static_cast<std::uint16_t>(64 * word + static_cast<size_t>(std::countr_zero(rest)));
      }
    }
  });
}

void Planes::set_codes(const std::uint64_t* codes, size_t count) {
  const size_t words = bits_ / 64;
  with_widest_vector([&]<class Vector>(Vector*) {
    for (size_t code = 0; code < count; ++code) {
      std::uint64_t zeros = 0;
      for (size_t word = 0; word < words; ++word, ++codes) {
        planes_[64 * word + code % 64].words[code / 64] = *codes;
        zeros += static_cast<size_t>(std::popcount(~*codes));
      }
      zeros_[code % 64].words[code / 64] = zeros;
    }
    planes_[bits_] = {};
    for (size_t part = 0; part < Column<Vector>::count; ++part) {
      for (size_t word = 0; word < words; ++word)
        transpose(Column<Vector>(planes_ + 64 * word, part));
      transpose(Column<Vector>(zeros_, part));
    }
  });
}

Planes::Found Planes::find(Range queries, const int* limits) const {
  return with_widest_vector([&]<class Vector>(Vector*) {
    const auto bits = static_cast<int>(bits_);
    Found found{};
    for (size_t query = queries.first; query < queries.end(); ++query) {
      if (limits[query] < 0) continue;
      const int ones = ones_[query];
      const bool picks_zeros = 2 * ones > bits;
      const auto picked = static_cast<size_t>(std::max(std::min(ones, bits - ones), 1));
      const std::span<const std::uint16_t> picks(picks_ + query * bits_ / 2,
                                                 round_up(picked, batch));
      const auto least = static_cast<unsigned>(picks_zeros ? bits - ones + limits[query] + 1
                                                           : bits + ones - limits[query]);
      Vector any{};
      for (size_t part = 0; part < Column<Vector>::count; ++part) {
        Vector marks;
        mark_at_least<Vector>({planes_, part}, {zeros_, part}, digits_, picks, least, marks);
        any |= Column<Vector>(&found.codes, part)[0] = marks ^ (picks_zeros ? UINT64_MAX : 0);
      }
      std::uint64_t is_found = 0;
      for (size_t lane = 0; lane < sizeof(Vector) / 8; ++lane) is_found |= any[lane];
      if (is_found == 0) continue;
      found.query = query;
      return found;
    }
    return Found{queries.end(), {}};
  });
}

}  // namespace gpubatch::hamming
