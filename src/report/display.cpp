#include "report/display.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace gpubatch::report {
namespace {

bool continues_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

bool is_harmless(char32_t code) {
  const auto within = [&](char32_t first, char32_t last) { return code >= first && code <= last; };
  const bool is_control = code < ' ' || within(0x7F, 0x9F);
  const bool rearranges_text = within(0x2028, 0x202E) || within(0x2066, 0x2069);
  const bool is_no_letter = within(0xD800, 0xDFFF) || within(0xFFFE, 0xFFFF) || code > 0x10FFFF;
  return !is_control && !rearranges_text && !is_no_letter;
}

/// The bytes of the first letter, or 0 if it is malformed or not harmless.
size_t harmless_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<size_t>(std::countl_one(lead));
  if (length == 0) return is_harmless(lead) ? 1 : 0;
  if (length == 1 || length > std::min<size_t>(4, text.size())) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues_letter(byte)) return 0;
    code = code << 6U | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<char32_t, 5> least_code{0, 0, 0x80, 0x800, 0x10000};
  return code >= least_code.at(length) && is_harmless(code) ? length : 0;
}

std::string three_digits(double value) {
  const double size = std::abs(value);
  return size >= 999.5 && size < 1e6 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const size_t bytes = harmless_bytes(text);
    shown += bytes > 0 ? std::string(text.substr(0, bytes))
                       : fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    text.remove_prefix(std::max<size_t>(bytes, 1));
  }
  return shown;
}

size_t count_letters(std::string_view text) {
  return text.size() -
         static_cast<size_t>(std::count_if(text.begin(), text.end(), continues_letter));
}

std::string shortened(std::string_view text, size_t letters) {
  std::string shown = printable(text);
  if (count_letters(shown) <= letters) return shown;
  size_t end = 0;
  for (size_t kept = 1; kept < letters; ++kept) end += harmless_bytes(shown.substr(end, 4));
  return shown.substr(0, end) + "…";
}

std::string format_quantity(double value, std::string_view unit) {
  if (unit == "%") return three_digits(100 * value) + '%';
  if (unit == "×") return three_digits(value) + "×";
  if (value == 0) return "0";

  constexpr std::array<std::string_view, 10> prefixes{"n", "µ", "m", "",  "k",
                                                      "M", "G", "T", "P", "E"};
  constexpr size_t no_prefix = 3;
  const bool is_time = unit == "s";
  if (unit.empty() && (std::abs(value) < 1e4 || std::abs(value) >= 1e21)) {
    return fmt::format("{:.4g}", value);
  }
  size_t prefix = no_prefix;
  for (; is_time && std::abs(value) < 0.9995 && prefix > 0; value *= 1000) --prefix;
  for (; !is_time && std::abs(value) >= 999.5 && prefix + 1 < prefixes.size(); value /= 1000) {
    ++prefix;
  }
  return fmt::format("{}{}{}{}", three_digits(value), unit.empty() ? "" : " ", prefixes.at(prefix),
                     unit);
}

}  // namespace gpubatch::report
