#include "report/display.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace gpubatch::report {
namespace {

bool continues_letter(char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80; }

std::string three_digits(double value) {
  const double size = std::abs(value);
  return size >= 999.5 && size < 1e6 ? fmt::format("{:.0f}", value) : fmt::format("{:.3g}", value);
}

}  // namespace

size_t count_letters(std::string_view text) {
  return text.size() -
         static_cast<size_t>(std::count_if(text.begin(), text.end(), continues_letter));
}

std::string shortened(std::string_view text, size_t letters) {
  std::string shown = printable(text);
  if (count_letters(shown) <= letters) return shown;
  size_t end = 0;
  for (size_t kept = 1; kept < letters; ++kept) {
    ++end;
    while (continues_letter(shown[end])) ++end;
  }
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
