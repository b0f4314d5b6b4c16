#include "io/read/cast.hpp"

#include <array>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/arithmetic.hpp"
#include "core/dtype.hpp"

namespace gpubatch::io {
namespace {

template <class Stored, class Wide>
bool holds_as_integer(Wide number) {
  using Limits = std::numeric_limits<ValueOf<Stored>>;
  const auto highest = std::is_same_v<Stored, Bool> ? 1 : Limits::max();
  if constexpr (std::is_floating_point_v<Wide>) {
    return number >= static_cast<Wide>(Limits::lowest()) &&
           number < static_cast<Wide>(Int128{highest} + 1) && number == std::trunc(number);
  } else {
    return Int128{number} >= Int128{Limits::lowest()} && Int128{number} <= Int128{highest};
  }
}

template <class Stored, class Wide>
bool store(Wide number, bool may_round, Stored& element) {
  if constexpr (!is_float_type<Stored>) {
    if (!holds_as_integer<Stored>(number)) return false;
  }
  element = stored_as<Stored>(number);
  if constexpr (is_float_type<Stored> && !std::is_floating_point_v<Wide>) {
    constexpr Wide exact_in_any_float = 256;
    return may_round || (number <= exact_in_any_float && number >= -exact_in_any_float) ||
           static_cast<long double>(value_of(element)) == static_cast<long double>(number);
  }
  return true;
}

template <class Wide>
std::optional<size_t> cast_through(Elements from, size_t count, DType dtype, std::byte* to,
                                   bool may_round) {
  std::array<Wide, 512> numbers;
  const Split blocks{{0, count}, numbers.size()};
  return visit(dtype, [&]<class Stored>(Stored element) -> std::optional<size_t> {
    for (size_t block = 0; block < blocks.parts(); ++block) {
      const Range part = blocks[block];
      convert(from.from(part.first), part.count, numbers.data());
      for (size_t i = 0; i < part.count; ++i) {
        if (!store(numbers[i], may_round, element)) return part.first + i;
        std::memcpy(to + (part.first + i) * sizeof(Stored), &element, sizeof(Stored));
      }
    }
    return std::nullopt;
  });
}

std::optional<std::uint64_t> element_for(long double number, DType dtype, bool must_be_exact) {
  return visit(dtype, [&]<class Stored>(Stored element) -> std::optional<std::uint64_t> {
    if (!store(number, false, element)) return std::nullopt;
    if (must_be_exact && value_of(element) != number && !std::isnan(number)) return std::nullopt;
    std::uint64_t word = 0;
    std::memcpy(&word, &element, sizeof(element));
    return word;
  });
}

}  // namespace

std::optional<size_t> cast(Elements from, size_t count, DType dtype, std::byte* to,
                           bool may_round) {
  if (from.dtype == dtype) {
    if (count > 0) std::memmove(to, from.data, count * size_of(dtype));
    return std::nullopt;
  }
  const bool is_exact_in_float64 = is_float(from.dtype) || size_of(from.dtype) < 8;
  if (is_exact_in_float64 && (may_round || is_float(from.dtype) || size_of(dtype) == 8)) {
    return cast_through<double>(from, count, dtype, to, may_round);
  }
  if (from.dtype == DType::uint64) return cast_through<Int128>(from, count, dtype, to, may_round);
  return cast_through<std::int64_t>(from, count, dtype, to, may_round);
}

std::optional<std::uint64_t> exact_element(long double number, DType dtype) {
  return element_for(number, dtype, true);
}

std::optional<std::uint64_t> nearest_element(long double number, DType dtype) {
  return element_for(number, dtype, false);
}

}  // namespace gpubatch::io
