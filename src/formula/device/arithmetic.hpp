// What a formula does to single values. The interpreter, the host and NVRTC all compile this text,
// so for NVRTC's sake it includes nothing of its own there.

#ifndef __CUDACC_RTC__
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "core/moments.hpp"
#include "gpubatch/detail/philox.hpp"
#endif

namespace gpubatch::formula {

/// Any value: a double, an int64_t, a truth as 0 or 1, or a key that orders as the value does.
using Word = unsigned long long;
#ifdef __CUDACC_RTC__
using int64_t = long long;  // NVRTC has no <cstdint>.
#endif

constexpr Word top_bit = 1ULL << 63U;
constexpr Word nan_word = 0x7ff8ULL << 48U;
constexpr double largest_real = 0x1.fffffffffffffp1023;

template <class To, class From>
GPUBATCH_FN inline To as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof(to));
  return to;
}

GPUBATCH_FN inline Word wrapping(int64_t number) { return static_cast<Word>(number); }

GPUBATCH_FN inline bool product_overflows(int64_t a, int64_t b) {
#ifdef __CUDA_ARCH__
  return __mul64hi(a, b) != static_cast<int64_t>(wrapping(a) * wrapping(b)) >> 63;
#else
  return __builtin_mul_overflow(a, b, &a);
#endif
}

GPUBATCH_FN inline int set_bits(Word word) {
#ifdef __CUDA_ARCH__
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

struct Power {
  Word value = 1;
  bool fails = false;

  GPUBATCH_FN Power(int64_t base, int64_t exponent) : fails(exponent < 0) {
    for (; exponent > 0; exponent >>= 1) {
      if ((exponent & 1) != 0) {
        fails |= product_overflows(static_cast<int64_t>(value), base);
        value *= wrapping(base);
      }
      fails |= exponent > 1 && product_overflows(base, base);
      base = static_cast<int64_t>(wrapping(base) * wrapping(base));
    }
  }
};

/// With the divisor's sign, as in Python.
GPUBATCH_FN inline double real_modulo(double a, double b) {
  const double rest = fmod(a, b);
  if (rest == 0) return copysign(0.0, b);
  return (b < 0) != (rest < 0) ? rest + b : rest;
}

GPUBATCH_FN inline double real_floor_quotient(double a, double b) {
  if (b == 0) return a / b;
  const double rest = fmod(a, b);
  const double quotient = (a - rest) / b - (rest != 0 && (b < 0) != (rest < 0) ? 1 : 0);
  if (quotient == 0) return copysign(0.0, a / b);
  return floor(quotient) + (quotient - floor(quotient) > 0.5 ? 1 : 0);
}

GPUBATCH_FN inline int64_t whole_modulo(int64_t a, int64_t b) {
  const int64_t rest = b == 0 || b == -1 ? 0 : a % b;
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

GPUBATCH_FN inline int64_t whole_floor_quotient(int64_t a, int64_t b) {
  if (b == 0 || b == -1) return static_cast<int64_t>(wrapping(a) * wrapping(b));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}

GPUBATCH_FN inline Word shifted_left(int64_t a, int64_t b) {
  return wrapping(b) < 64 ? wrapping(a) << b : 0;
}
GPUBATCH_FN inline int64_t shifted_right(int64_t a, int64_t b) {
  return a >> (wrapping(b) < 64 ? b : 63);
}

GPUBATCH_FN inline double nearest_single(double number) { return static_cast<float>(number); }

// Keys of numbers are never 0, which therefore stands for no value.
GPUBATCH_FN inline Word real_key(double number) {
  const Word bits = as<Word>(number + 0.0);  // -0 is 0
  return bits ^ (wrapping(as<int64_t>(bits) >> 63) | top_bit);
}
GPUBATCH_FN inline double keyed_real(Word key) {
  return as<double>(key ^ (wrapping(as<int64_t>(~key) >> 63) | top_bit));
}

/// Of a number that float32 holds. Half the bits take half the passes to select from.
GPUBATCH_FN inline Word single_key(double number) {
  const auto bits = as<unsigned>(static_cast<float>(number) + 0.0F);
  return bits ^ (static_cast<unsigned>(as<int>(bits) >> 31) | 1U << 31U);
}
GPUBATCH_FN inline double keyed_single(Word key) {
  const auto bits = static_cast<unsigned>(key);
  return as<float>(bits ^ (static_cast<unsigned>(as<int>(~bits) >> 31) | 1U << 31U));
}

/// 52 bits in [0, 1) by Philox, each block of which serves a pair of neighbours.
GPUBATCH_FN inline double uniform_number(Word pair, bool is_second, Word stream) {
  const auto [a, b, c, d] = detail::philox(stream, pair).v;
  const Word bits = is_second ? Word{d} << 32U | c : Word{b} << 32U | a;
  return as<double>(bits >> 12U | as<Word>(1.0)) - 1;
}

// Each is: name, the type of a and b, that of the result, the result, and when there is none.
// clang-format off
#define GPUBATCH_OPERATIONS(X) \
  X(add, double, double, a + b, false) \
  X(subtract, double, double, a - b, false) \
  X(multiply, double, double, a * b, false) \
  X(divide, double, double, a / b, false) \
  X(floor_divide, double, double, real_floor_quotient(a, b), false) \
  X(modulo, double, double, real_modulo(a, b), false) \
  X(truncated_modulo, double, double, fmod(a, b), false) \
  X(minimum, double, double, a < b || a != a ? a : b, false) \
  X(maximum, double, double, a > b || a != a ? a : b, false) \
  X(copy_sign, double, double, copysign(a, b), false) \
  X(square_root, double, double, sqrt(a), false) \
  X(round_down, double, double, floor(a), false) \
  X(round_up, double, double, ceil(a), false) \
  X(round_inward, double, double, trunc(a), false) \
  X(round_even, double, double, rint(a), false) \
  X(round_to_single, double, double, nearest_single(a), false) \
  X(less, double, Word, a < b, false) \
  X(at_most, double, Word, a <= b, false) \
  X(equal, double, Word, a == b, false) \
  X(unequal, double, Word, a != b, false) \
  X(whole_of_real, double, int64_t, fabs(a) < 0x1p63 ? a : 0, a != rint(a) || !(fabs(a) < 0x1p63)) \
  X(key_of_real, double, Word, real_key(a), false) \
  X(key_of_single, double, Word, single_key(a), false) \
  X(real_of_key, Word, double, keyed_real(a), false) \
  X(whole_add, Word, Word, a + b, ((a ^ (a + b)) & (b ^ (a + b))) >> 63U) \
  X(whole_subtract, Word, Word, a - b, ((a ^ b) & (a ^ (a - b))) >> 63U) \
  X(wrapping_subtract, Word, Word, a - b, false) \
  X(whole_multiply, int64_t, Word, wrapping(a) * wrapping(b), product_overflows(a, b)) \
  X(whole_floor_divide, int64_t, int64_t, whole_floor_quotient(a, b), b == -1 && wrapping(a) == top_bit) \
  X(whole_modulo_of, int64_t, int64_t, whole_modulo(a, b), false) \
  X(whole_truncated_modulo, int64_t, int64_t, b == 0 || b == -1 ? 0 : a % b, false) \
  X(whole_power, int64_t, Word, Power(a, b).value, Power(a, b).fails) \
  X(whole_minimum, int64_t, int64_t, a < b ? a : b, false) \
  X(whole_maximum, int64_t, int64_t, a < b ? b : a, false) \
  X(whole_less, int64_t, Word, a < b, false) \
  X(whole_at_most, int64_t, Word, a <= b, false) \
  X(same_bits, Word, Word, a == b, false) \
  X(other_bits, Word, Word, a != b, false) \
  X(bitwise_and, Word, Word, a & b, false) \
  X(bitwise_or, Word, Word, a | b, false) \
  X(bitwise_xor, Word, Word, a ^ b, false) \
  X(shift_left, int64_t, Word, shifted_left(a, b), shifted_right(as<int64_t>(shifted_left(a, b)), b) != a) \
  X(shift_right, int64_t, int64_t, shifted_right(a, b), false) \
  X(unsigned_shift_right, Word, Word, b < 64 ? a >> b : 0, false) \
  X(count_bits, Word, Word, set_bits(a), false) \
  X(real_of_whole, int64_t, double, a, false) \
  X(real_of_unsigned, Word, double, a, false) \
  X(uniform, Word, double, uniform_number(a / 2, a % 2 != 0, b), false) \
  X(provided, Word, Word, a, b == 0)

// Each saves the interpreter a sweep of round_to_single.
#define GPUBATCH_ROUNDED_OPERATIONS(X) \
  X(add_rounded, double, double, nearest_single(a + b), false) \
  X(subtract_rounded, double, double, nearest_single(a - b), false) \
  X(multiply_rounded, double, double, nearest_single(a * b), false) \
  X(divide_rounded, double, double, nearest_single(a / b), false)
// clang-format on

// NOLINTBEGIN(bugprone-macro-parentheses, misc-redundant-expression)
namespace operations {
#define GPUBATCH_DEFINE(name, Operand, Result, result, failure) \
  struct name {                                                 \
    GPUBATCH_FN static Word apply(Word left, Word right) {      \
      [[maybe_unused]] const auto a = as<Operand>(left);        \
      [[maybe_unused]] const auto b = as<Operand>(right);       \
      return as<Word>(static_cast<Result>(result));             \
    }                                                           \
    GPUBATCH_FN static bool fails(Word left, Word right) {      \
      [[maybe_unused]] const auto a = as<Operand>(left);        \
      [[maybe_unused]] const auto b = as<Operand>(right);       \
      return static_cast<bool>(failure);                        \
    }                                                           \
  };
GPUBATCH_OPERATIONS(GPUBATCH_DEFINE)
GPUBATCH_ROUNDED_OPERATIONS(GPUBATCH_DEFINE)
#undef GPUBATCH_DEFINE
}  // namespace operations
// NOLINTEND(bugprone-macro-parentheses, misc-redundant-expression)

// Accumulators. Zeros are the empty state of each, and `add` takes a value and a second one.

struct Sum {
  double sum;
  GPUBATCH_FN void add(Word value, Word /*second*/) { sum += as<double>(value); }
  GPUBATCH_FN void merge(const Sum& other) { sum += other.sum; }
  [[nodiscard]] GPUBATCH_FN Word result() const { return as<Word>(sum); }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

struct Count {
  Word count;
  GPUBATCH_FN void add(Word value, Word /*second*/) { count += value; }
  GPUBATCH_FN void merge(const Count& other) { count += other.count; }
  [[nodiscard]] GPUBATCH_FN Word result() const { return count; }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

/// In 128 bits, so that only the whole sum has to fit.
struct IntegerSum {
  Word low;
  Word high;
  GPUBATCH_FN void add(Word value, Word /*second*/) {
    merge({value, wrapping(as<int64_t>(value) >> 63)});
  }
  GPUBATCH_FN void merge(const IntegerSum& other) {
    low += other.low;
    high += other.high + (low < other.low ? 1 : 0);
  }
  [[nodiscard]] GPUBATCH_FN Word result() const { return low; }
  [[nodiscard]] GPUBATCH_FN bool fails() const { return high != wrapping(as<int64_t>(low) >> 63); }
};

struct ProductOfReals {
  Word bits;  ///< Those in which it differs from 1.
  GPUBATCH_FN void add(Word value, Word /*second*/) {
    bits = as<Word>(as<double>(result()) * as<double>(value)) ^ as<Word>(1.0);
  }
  GPUBATCH_FN void merge(const ProductOfReals& other) { add(other.result(), 0); }
  [[nodiscard]] GPUBATCH_FN Word result() const { return bits ^ as<Word>(1.0); }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

/// A factor of 0 mends an overflow, so that their order does not matter.
struct ProductOfWholes {
  static constexpr Word overflowed = 1;
  static constexpr Word has_zero = 2;

  Word less_one;
  Word flags;
  GPUBATCH_FN void add(Word value, Word /*second*/) {
    merge({value - 1, value == 0 ? Word{has_zero} : Word{0}});
  }
  GPUBATCH_FN void merge(const ProductOfWholes& other) {
    flags |= other.flags;
    if (product_overflows(as<int64_t>(result()), as<int64_t>(other.result()))) flags |= overflowed;
    less_one = result() * other.result() - 1;
  }
  [[nodiscard]] GPUBATCH_FN Word result() const { return less_one + 1; }
  [[nodiscard]] GPUBATCH_FN bool fails() const { return flags == overflowed; }
};

struct Max {
  Word key;
  GPUBATCH_FN void add(Word value, Word /*second*/) { key = value > key ? value : key; }
  GPUBATCH_FN void merge(const Max& other) { add(other.key, 0); }
  [[nodiscard]] GPUBATCH_FN Word result() const { return key; }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

/// The greatest second value that comes with the greatest key.
struct ArgMax {
  Word key;
  Word place;
  GPUBATCH_FN void add(Word value, Word second) {
    if (value > key || (value == key && second > place)) *this = {value, second};
  }
  GPUBATCH_FN void merge(const ArgMax& other) { add(other.key, other.place); }
  [[nodiscard]] GPUBATCH_FN Word result() const { return place; }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

/// The sum of squared deviations from the mean, of the values whose second is true. The pivot
/// starts as the first value, and each merge moves it to the mean. A long run of `add` must call
/// `recentre`.
struct Variance : Moments {
  GPUBATCH_FN void add(Word value, Word second) {
    pivot = count == 0 ? as<double>(value) : pivot;
    const double deviation = second != 0 ? as<double>(value) - pivot : 0;
    count += second != 0 ? 1 : 0;
    deviations += deviation;
    squares += deviation * deviation;
  }
  GPUBATCH_FN void merge(const Variance& other) {
    if (other.count == 0) return;
    // This is mean_with() in another order, which the bits of stored results depend on.
    const double excess = deviations + other.deviations + other.count * (other.pivot - pivot);
    *this = count == 0 ? other : Variance{merged(other, pivot + excess / (count + other.count))};
  }
  /// Whether the pivot's distance from the mean would cancel more than two bits of the result.
  [[nodiscard]] GPUBATCH_FN bool is_off_centre() const {
    return deviations * deviations > 0.75 * count * squares;
  }
  GPUBATCH_FN void recentre() {
    if (is_off_centre()) *this = {about(pivot + deviations / count)};
  }
  [[nodiscard]] GPUBATCH_FN Word result() const { return as<Word>(central_squares()); }
  [[nodiscard]] GPUBATCH_FN static bool fails() { return false; }
};

/// A failure's row, and which of a pass's checks it failed, in one number that orders by row.
constexpr Word most_checks = 4096;
GPUBATCH_FN inline Word fault_code(Word row, Word check) { return row * most_checks + check; }

/// A quantile, from the sorted values as numpy.quantile and numpy.median take it.
struct Quantile {
  /// NumPy's. Those from `lower` on give one of the values, and interpolate nothing.
  enum class Method : unsigned char {
    linear,
    midpoint,
    averaged_inverted_cdf,
    interpolated_inverted_cdf,
    hazen,
    weibull,
    median_unbiased,
    normal_unbiased,
    lower,
    higher,
    nearest,
    inverted_cdf,
    closest_observation
  };

  double fraction;
  bool is_median;
  bool of_singles;  ///< so its keys are single_key's
  Method method = Method::linear;

  /// Where it lies among `n` sorted values, counting from 0. It may be beyond their ends.
  [[nodiscard]] GPUBATCH_FN double place_among(double n) const {
    const double linear = (n - 1) * fraction;
    const double step = n * fraction - 1;
    // Hyndman and Fan's family, with their alpha and beta.
    double alpha = 0;
    switch (method) {
      case Method::linear: return linear;
      case Method::lower: return floor(linear);
      case Method::higher: return ceil(linear);
      case Method::nearest: return rint(linear);
      case Method::midpoint: return (floor(linear) + ceil(linear)) / 2;
      case Method::inverted_cdf: return ceil(step);
      case Method::averaged_inverted_cdf: return (ceil(step) + floor(step) + 1) / 2;
      case Method::closest_observation: return rint(n * fraction) - 1;
      case Method::interpolated_inverted_cdf: return step;
      case Method::weibull: break;
      case Method::hazen: alpha = 0.5; break;
      case Method::median_unbiased: alpha = 1.0 / 3; break;
      case Method::normal_unbiased: alpha = 0.375; break;
    }
    return n * fraction + (alpha + fraction * (1 - alpha - alpha)) - 1;
  }
  [[nodiscard]] GPUBATCH_FN double position(Word count) const {
    const double place = place_among(static_cast<double>(count));
    const auto last = static_cast<double>(count - 1);
    return place < 0 ? 0 : place > last ? last : place;
  }
  [[nodiscard]] GPUBATCH_FN Word lower_rank(Word count) const {
    return static_cast<Word>(position(count));
  }
  [[nodiscard]] GPUBATCH_FN Word upper_rank(Word count) const {
    return lower_rank(count) + 1 < count ? lower_rank(count) + 1 : count - 1;
  }
  [[nodiscard]] GPUBATCH_FN Word between(Word lower_key, Word upper_key, Word count) const {
    if (count == 0) return nan_word;
    const double lower = of_singles ? keyed_single(lower_key) : keyed_real(lower_key);
    const double upper = of_singles ? keyed_single(upper_key) : keyed_real(upper_key);
    const double share = position(count) - static_cast<double>(lower_rank(count));
    if (share == 0) return as<Word>(lower);
    const double value = is_median     ? (lower + upper) / 2
                         : share < 0.5 ? lower + (upper - lower) * share
                                       : upper - (upper - lower) * (1 - share);
    // Those forms give NaN beside an infinity, and may overflow between large numbers.
    return as<Word>(fabs(value) <= largest_real ? value : lower * (1 - share) + upper * share);
  }
};

/// The keys from `low` to `high`, in bins of 2^shift.
struct Interval {
  Word low;
  Word high;
  Word shift;
};

/// A set of keys is a table of slots, and after them two flags: it is full; it met no key.
constexpr Word longest_probe = 200;
GPUBATCH_FN inline Word first_slot(Word key, Word slots) {
  const Word mixed = (key ^ key >> 32U) * 0x9e3779b97f4a7c15ULL;
  return ((mixed ^ mixed >> 29U) * 0xbf58476d1ce4e5b9ULL >> 32U) & (slots - 1);
}

/// The position of `key` among sorted ones, or their number if it is not there.
GPUBATCH_FN inline Word position_among(const Word* keys, Word count, Word key) {
  Word first = 0;
  for (Word left = count; left > 1; left -= left / 2)
    first += as<int64_t>(keys[first + left / 2]) <= as<int64_t>(key) ? left / 2 : 0;
  return count > 0 && keys[first] == key ? first : count;
}

}  // namespace gpubatch::formula
