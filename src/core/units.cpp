#include "core/units.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch {
namespace {

template <class Number>
std::optional<Number> read_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  Number number{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc{} || end != text.data() + text.size()) return std::nullopt;
  return number;
}

/// Works on the digits, since a double cannot hold every 64-bit count.
std::optional<size_t> read_count(std::string_view text) {
  const size_t exponent_at = std::min(text.find_first_of("eE"), text.size());
  const auto exponent =
      exponent_at == text.size() ? 0 : read_number<std::uint8_t>(text.substr(exponent_at + 1));
  const auto parts = split(text.substr(0, exponent_at), '.');
  if (!exponent || parts.size() > 2 || parts[0].empty()) return std::nullopt;

  std::string fraction(parts.size() == 2 ? parts[1] : "");
  if (fraction.find_first_not_of('0', *exponent) != std::string::npos) return std::nullopt;
  fraction.resize(*exponent, '0');
  return read_number<size_t>(std::string(parts[0]) + fraction);
}

/// Takes a leading decimal number off `text`.
std::optional<double> take_decimal(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  text.remove_prefix(digits.size());
  return read_number<double>(digits);
}

std::optional<double> read_clock_time(std::string_view text) {
  const auto days_and_rest = split(text, '-');
  const auto fields = split(days_and_rest.back(), ':');
  if (days_and_rest.size() > 2 || fields.size() != 3) return std::nullopt;
  const auto days = days_and_rest.size() == 2 ? read_number<unsigned>(days_and_rest[0]) : 0;
  const auto hours = read_number<unsigned>(fields[0]);
  const auto minutes = read_number<unsigned>(fields[1]);
  const auto seconds = read_number<unsigned>(fields[2]);
  if (!days || !hours || !minutes || !seconds || *minutes > 59 || *seconds > 59) {
    return std::nullopt;
  }
  return ((*days * 24.0 + *hours) * 60 + *minutes) * 60 + *seconds;
}

std::optional<double> read_time_with_units(std::string_view text) {
  constexpr std::string_view units = "dhms";
  constexpr std::array<double, 4> unit_seconds{86400, 3600, 60, 1};
  std::optional<double> seconds;
  for (size_t next_unit = 0; !text.empty(); text.remove_prefix(1)) {
    const auto number = take_decimal(text);
    const size_t unit = text.empty() ? std::string_view::npos : units.find(text[0], next_unit);
    if (!number || unit == std::string_view::npos) return std::nullopt;
    seconds = seconds.value_or(0) + *number * unit_seconds.at(unit);
    next_unit = unit + 1;
  }
  return seconds;
}

}  // namespace

size_t parse_count(std::string_view text) {
  if (const auto count = read_count(text)) return *count;
  throw InputError(fmt::format("'{}' is not a whole number from 0 to 2^64 - 1", text));
}

double parse_real(std::string_view text) {
  const auto number = read_number<double>(text);
  if (!number || !std::isfinite(*number)) {
    throw InputError(fmt::format("'{}' is not a finite number", text));
  }
  return *number;
}

Int128 parse_integer(std::string_view text) {
  if (!text.starts_with('-')) return parse_count(text);
  try {
    return -Int128{parse_count(text.substr(1))};
  } catch (const InputError&) {
    throw InputError(fmt::format("'{}' is not a whole number of at most 64 bits", text));
  }
}

double parse_real_or_special(std::string_view text) {
  if (text == "nan") return NAN;
  if (text == "inf" || text == "-inf") return text == "inf" ? HUGE_VAL : -HUGE_VAL;
  return parse_real(text);
}

size_t parse_size(std::string_view text) {
  if (const auto bytes = read_count(text)) return *bytes;

  const std::string lower = to_lower(text);
  std::string_view unit = lower;
  const auto number = take_decimal(unit);
  if (unit.starts_with(' ')) unit.remove_prefix(1);
  const size_t power = std::string_view("bkmgtp").find(unit.empty() ? ' ' : unit.front());
  if (number && power != std::string_view::npos) {
    const std::string_view rest = unit.substr(1);
    const double bytes = std::ldexp(*number, 10 * static_cast<int>(power));
    if ((rest.empty() || (power > 0 && (rest == "b" || rest == "ib"))) && bytes < 0x1p63) {
      return static_cast<size_t>(bytes);
    }
  }
  throw InputError(fmt::format("'{}' is not a size such as 512M or 1.5GiB", text));
}

double parse_duration(std::string_view text) {
  constexpr double longest = 1e10;
  auto seconds = read_clock_time(text);
  if (!seconds) seconds = read_time_with_units(text);
  if (seconds && *seconds <= longest) return *seconds;

  const bool ambiguous = !text.empty() && split(text, ':').size() <= 2 &&
                         text.find_first_not_of("0123456789:.") == std::string_view::npos;
  throw InputError(fmt::format("'{}' is {}; write it like 90s, 1h30m or 01:30:00", text,
                               ambiguous ? "ambiguous as a time" : "not a time"));
}

std::string format_size(size_t bytes) {
  if (bytes < kib) return fmt::format("{} B", bytes);
  constexpr std::string_view prefixes = "KMGTPE";
  auto scaled = static_cast<double>(bytes) / 1024;
  size_t prefix = 0;
  for (; scaled >= 1024; scaled /= 1024) ++prefix;
  return fmt::format("{:.4g} {}iB", std::round(scaled * 10) / 10, prefixes[prefix]);
}

std::string format_duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", std::round(seconds * 1e5) / 100);
  if (seconds < 59.95) return fmt::format("{:.3g} s", seconds);
  const auto whole = std::llround(seconds);
  if (whole < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
}

std::string format_rate(double per_second, std::string_view unit) {
  constexpr std::array<std::string_view, 7> prefixes{"", "k", "M", "G", "T", "P", "E"};
  size_t prefix = 0;
  for (; per_second >= 999.5 && prefix + 1 < prefixes.size(); per_second /= 1000) ++prefix;
  return fmt::format("{:.3g} {}{}/s", per_second, prefixes.at(prefix), unit);
}

}  // namespace gpubatch
