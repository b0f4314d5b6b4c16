#include "io/digest.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/hash.hpp"
#include "io/calendar.hpp"
#include "io/text/number.hpp"

namespace gpubatch::io {
namespace {

/// A digest is a polynomial in this odd number, so those of two parts give that of the whole.
constexpr std::uint64_t base = 0x9E3779B97F4A7C15;

std::uint64_t power_of_base(size_t exponent) {
  std::uint64_t power = 1;
  for (std::uint64_t square = base; exponent > 0; exponent /= 2, square *= square) {
    if (exponent % 2 == 1) power *= square;
  }
  return power;
}

template <class Value>
std::uint64_t hash_of_bytes(Value value) {
  return hash_of({reinterpret_cast<const char*>(&value), sizeof(value)});
}

template <class Integer>
std::uint64_t hash_of_integer(Integer number) {
  const fmt::format_int digits(number);
  return hash_of({digits.data(), digits.size()});
}

std::uint64_t hash_of_number(long double number) {
  if (std::isnan(number)) return 0;
  if (number != std::trunc(number) || number < -0x1p63L || number >= 0x1p64L)
    return hash_of_bytes(static_cast<double>(number));
  return number < 0 ? hash_of_integer(static_cast<std::int64_t>(number))
                    : hash_of_integer(static_cast<std::uint64_t>(number));
}

Digest digest_of_count(size_t first, size_t length) {
  Digest digest{Digest::Of::many_labels};
  for (size_t i = 0; i < length; ++i) digest.hash = digest.hash * base + hash_of_integer(first + i);
  return digest;
}

size_t first_row(const Axis& axis) { return static_cast<size_t>(axis.digest.first); }

double first_number(const Axis& axis) {
  if (axis.texts.empty()) return static_cast<double>(axis.number(0));
  return number_in(axis.texts[0], '.').value_or(std::nan(""));
}

}  // namespace

std::vector<std::uint64_t> hashes_of(const Axis& axis) {
  const auto scale = time_scale(axis.attributes);
  std::vector<std::uint64_t> hashes(axis.length);
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (!axis.texts.empty()) {
      hashes[i] = hash_of(axis.texts[i]);
    } else if (!scale) {
      hashes[i] = hash_of_number(axis.number(i));
    } else if (const auto instant = scale->instant_at(axis.number(i), axis.dtype)) {
      hashes[i] = hash_of_bytes(*instant);
    }
  }
  return hashes;
}

Digest digest_of(const Axis& axis) {
  if (axis.digest.of == Digest::Of::row_numbers)
    return digest_of_count(first_row(axis), axis.length);
  if (!axis.has_coordinates()) return axis.digest;
  Digest digest{Digest::Of::many_labels, 0, first_number(axis),
                axis.texts.empty() ? static_cast<double>(axis.number(axis.length - 1)) : 0};
  for (const std::uint64_t hash : hashes_of(axis)) digest.hash = digest.hash * base + hash;
  return digest;
}

void extend(Digest& digest, const Axis& more) {
  const Digest back = digest_of(more);
  digest = {std::max(digest.of, back.of), digest.hash * power_of_base(more.length) + back.hash,
            digest ? digest.first : back.first, back.last};
}

size_t most_held(const Axis& axis) { return axis.texts.empty() ? most_coordinates : most_names; }

void abridge(Axis& axis) {
  for (Axis& coordinate : axis.auxiliary) abridge(coordinate);
  if (!axis.has_coordinates()) return;
  axis = {.length = axis.length,
          .name = axis.name,
          .dtype = axis.dtype,
          .attributes = axis.attributes,
          .digest = digest_of(axis),
          .auxiliary = std::move(axis.auxiliary),
          .is_projection = axis.is_projection,
          .omitted = std::move(axis.omitted)};
}

std::optional<size_t> counts_from(const Axis& axis) {
  if (axis.digest.of == Digest::Of::row_numbers) return first_row(axis);
  const bool is_known = axis.has_coordinates() || axis.digest.of == Digest::Of::many_labels;
  if (!is_known || axis.attributes.contains("units")) return std::nullopt;
  const double first = axis.digest ? axis.digest.first : first_number(axis);
  if (first != 0 && first != 1) return std::nullopt;
  const auto start = static_cast<size_t>(first);
  if (digest_of(axis).hash != digest_of_count(start, axis.length).hash) return std::nullopt;
  return start;
}

Axis with_row_numbers(Axis axis) {
  if (axis.digest.of != Digest::Of::row_numbers) return axis;
  const size_t first = first_row(axis);
  axis.digest = axis.length > most_names ? digest_of(axis) : Digest{};
  for (size_t i = 0; i < axis.length && !axis.digest; ++i)
    axis.texts.push_back(std::to_string(first + i));
  return axis;
}

}  // namespace gpubatch::io
