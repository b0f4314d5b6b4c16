#include "io/text/totals.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "io/text/cells.hpp"
#include "io/text/number.hpp"
#include "io/text/records.hpp"

namespace gpubatch::io {
namespace {

/// A `likely` word is also an ordinary value, as Average is among ratings.
enum class Summary { none, likely, sure };

Summary summary_in(std::string_view cell) {
  static constexpr auto sure = std::to_array<std::string_view>(
      {"total",  "totals", "grand total",   "subtotal", "sub-total",      "sub total",  "sum",
       "mean",   "summe",  "zwischensumme", "gesamt",   "gesamtergebnis", "mittelwert", "totaal",
       "totale", "somme",  "合計",          "合计",     "总计",           "Итого"});
  static constexpr auto likely =
      std::to_array<std::string_view>({"average", "avg", "median", "all", "overall", "std"});
  if (cell.ends_with(':')) cell.remove_suffix(1);
  // ALL and STD are codes.
  if (cell.size() < 3 || cell.size() > 14 || cell == "ALL" || cell == "STD") return Summary::none;
  const auto is_cell = [&](std::string_view word) {
    return std::ranges::equal(word, cell, [](char wanted, char letter) {
      return wanted == (letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
    });
  };
  if (std::ranges::any_of(sure, is_cell)) return Summary::sure;
  return std::ranges::any_of(likely, is_cell) ? Summary::likely : Summary::none;
}

/// "Total (3 rows)" or "Mean of all", which may as well be ordinary names.
bool mentions_total(std::string_view cell) {
  const auto words = split(cell, ' ');
  return summary_in(cell) != Summary::none || summary_in(words.front()) == Summary::sure ||
         summary_in(words.back()) == Summary::sure;
}

/// NaN for a cell that is no number.
std::vector<double> numbers_in(std::string_view row, const TextFormat& format) {
  std::vector<double> numbers;
  for (CellCursor cells(row, format.delimiter); const auto cell = cells.next();) {
    const char other_mark = format.decimal == '.' ? ',' : '.';
    const auto number = number_in(cell->text, format.decimal, format.decimal_given);
    numbers.push_back(number ? *number : number_in(cell->text, other_mark).value_or(NAN));
  }
  numbers.resize(format.cells, NAN);
  return numbers;
}

struct ColumnSum {
  double sum = 0;
  double count = 0;
  double greatest = -std::numeric_limits<double>::infinity();
};

/// Whether the numbers of the last row are the sums of those above. If it `is_suspect` already,
/// they may be rounded, or means.
bool sums_up(const File& file, const TextFormat& format, size_t rows,
             const std::vector<double>& last, bool is_suspect) {
  std::vector<ColumnSum> columns(format.cells);
  RecordReader reader(file, format, format.marked_offsets.front());
  for (size_t row = 0; row + 1 < rows; ++row) {
    const std::vector<double> numbers = numbers_in(reader.row().value(), format);
    for (size_t i = 0; i < columns.size(); ++i) {
      if (std::isnan(numbers[i])) continue;
      auto& [sum, count, greatest] = columns[i];
      sum += numbers[i];
      ++count;
      greatest = std::max(greatest, numbers[i]);
      // Ordinary tables end here within a few rows, so this costs them no pass.
      if (!is_suspect && (numbers[i] < 0 || sum > last[i] * (1 + 1e-9))) return false;
    }
  }
  const auto all_match = [&](bool as_means) {
    size_t telling = 0;  // A match says nothing if the number also stands above.
    for (size_t i = 0; i < columns.size(); ++i) {
      if (std::isnan(last[i])) continue;
      const double due = columns[i].sum / (as_means ? columns[i].count : 1);
      if (!(std::abs(due - last[i]) <= (is_suspect ? 1e-4 : 1e-9) * std::abs(due))) return false;
      if (last[i] != columns[i].greatest) ++telling;
    }
    return telling >= (is_suspect ? 1U : 2U);
  };
  return all_match(false) || (is_suspect && !format.label_columns.empty() && all_match(true));
}

}  // namespace

bool is_labelled_total(std::string_view row, const TextFormat& format) {
  const std::vector<size_t>& columns = format.label_columns;
  if (columns.empty() && !row.empty() && row[0] >= '-' && row[0] <= '9') return false;
  CellCursor cells(row, format.delimiter);
  for (size_t column = 0; column <= (columns.empty() ? 0 : columns.back()); ++column) {
    const std::string_view label = cells.next().value_or(Cell{}).text;
    if (label.empty() || (label[0] >= '-' && label[0] <= '9' && !label.ends_with('l'))) continue;
    // The second is how spreadsheets label the total of a group.
    if (summary_in(label) >= (column == 0 ? Summary::likely : Summary::sure) ||
        label.ends_with(" Total") || label.ends_with(" Subtotal"))
      return true;
  }
  return false;
}

std::optional<size_t> total_in_last_row(const File& file, const TextFormat& format, size_t rows) {
  RecordReader reader(file, format, format.marked_offsets.back());
  std::string_view row;
  for (size_t number = format.marked_rows.back(); number < rows; ++number)
    row = reader.row().value();

  bool is_suspect = CellCursor(row, format.delimiter).next()->text.empty();
  bool is_first = true;
  for (CellCursor cells(row, format.delimiter); const auto cell = cells.next();) {
    if (cell->text.empty()) continue;
    const bool mentions = mentions_total(cell->text);
    if (summary_in(cell->text) == Summary::sure || (mentions && is_first)) return reader.start();
    is_suspect |= mentions;
    is_first = false;
  }
  const std::vector<double> last = numbers_in(row, format);
  if (std::ranges::all_of(last, [](double number) { return std::isnan(number); }))
    return std::nullopt;
  // With nothing else to go by, a match must be beyond chance.
  const bool has_label = !format.label_columns.empty() && !is_suspect;
  if (has_label || (format.cells == 1 && !is_suspect) || rows < (is_suspect ? 3U : 4U))
    return std::nullopt;
  return sums_up(file, format, rows, last, is_suspect) ? std::optional(reader.start())
                                                       : std::nullopt;
}

}  // namespace gpubatch::io
