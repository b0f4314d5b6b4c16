#include "core/csv.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

bool reads_as_number(std::string_view text) {
  try {
    parse_real(text);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

bool needs_apostrophe(std::string_view text, CsvCell kind) {
  // One more for a name that has some already keeps it apart from the name without them.
  if (kind == CsvCell::name)
    text.remove_prefix(std::min(text.find_first_not_of('\''), text.size()));
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos) return false;
  const bool is_like_formula = text.find_first_of("=+-@") == first;
  if (kind == CsvCell::value) return is_like_formula && !reads_as_number(text);
  return is_like_formula || (text.find_first_not_of("0123456789 .,:/%$eE+-") == text.npos &&
                             text.find_first_of("0123456789") != text.npos);
}

}  // namespace

std::string csv_cell(std::string_view text, CsvCell kind) {
  std::string cell = needs_apostrophe(text, kind) ? "'" : "";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  // Semicolons and tabs divide cells for some spreadsheets.
  return text.find_first_of("\",;\t\r\n") == text.npos ? cell : '"' + cell + '"';
}

std::string csv_name(std::string cell) {
  const bool is_guarded = cell.starts_with('\'') && needs_apostrophe(cell.substr(1), CsvCell::name);
  return cell.erase(0, is_guarded ? 1 : 0);
}

}  // namespace gpubatch
