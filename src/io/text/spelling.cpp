#include "io/text/spelling.hpp"

#include <charconv>
#include <cmath>
#include <cstdint>

#include "io/text/cells.hpp"
#include "io/text/number.hpp"
#include "io/text/plain_number.hpp"

namespace gpubatch::io {

unsigned spelling_of(std::string_view cell, const TextFormat& format) {
  cell = without_blanks(cell);
  std::int64_t whole = 0;
  const auto [end, error] = std::from_chars(cell.begin(), cell.end(), whole);
  if (error == std::errc::result_out_of_range) return Spelling::word;
  const std::string_view digits = cell.substr(cell.starts_with('-') ? 1 : 0);
  const bool is_padded = digits.size() > 1 && digits[0] == '0' && end > digits.begin() + 1;
  const bool is_long = std::abs(static_cast<double>(whole)) >= first_inexact_integer;
  const bool is_whole = end == cell.end() && !cell.empty();
  if ((!is_whole || !format.missing.empty()) && is_missing(cell, format)) return Spelling::missing;
  if (is_whole)
    return is_padded ? (is_long ? Spelling::word : Spelling::code)
                     : (is_long ? Spelling::long_integer : Spelling::integer);
  if (truth_in(cell)) return Spelling::flag;
  const auto number = number_in(cell, cell.find('.') == std::string_view::npos ? ',' : '.');
  if (!number) return Spelling::word;
  if (std::isnan(*number)) return Spelling::missing;
  const bool is_decimal = cell.find_first_of(".,") != std::string_view::npos ||
                          cell.find("e+") != std::string_view::npos ||
                          cell.find("e-") != std::string_view::npos || digits == "inf";
  if (!is_decimal) return Spelling::code;
  return is_padded ? Spelling::word : Spelling::decimal;
}

unsigned spelling_in(std::string_view row, size_t column, const TextFormat& format) {
  // Most keys are short integers behind cells without quotes, and this runs for every row.
  const char delimiter = format.delimiter;
  size_t start = 0;
  size_t passed = 0;
  for (; passed < column && start < row.size() && row[start] != '"'; ++start)
    passed += row[start] == delimiter ? 1U : 0U;
  size_t end = start;
  while (end < row.size() && row[end] >= '0' && row[end] <= '9') ++end;
  const size_t digits = end - start;
  const std::string_view rest = row.substr(end);
  if (passed == column && delimiter != TextFormat::spaces && format.missing.empty() &&
      (digits == 1 || (digits > 1 && digits < 16 && row[start] != '0')) &&
      (rest.empty() || rest[0] == delimiter || rest == "\r"))
    return Spelling::integer;

  CellCursor cells(row, delimiter);
  for (size_t i = 0; i < column; ++i) cells.next();
  return spelling_of(cells.next().value_or(Cell{}).text, format);
}

}  // namespace gpubatch::io
