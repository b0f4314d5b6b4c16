#include "io/text/cells.hpp"

#include <algorithm>

#include "io/text/number.hpp"
#include "io/text/totals.hpp"

namespace gpubatch::io {
namespace {

/// What a spreadsheet puts in a cell whose formula fails: #DIV/0!, #NAME?, and so in any language.
bool is_failed_cell(std::string_view cell) {
  const auto is_lower_or_blank = [](char letter) {
    return (letter >= 'a' && letter <= 'z') || is_blank(letter);
  };
  return cell.size() > 3 && cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?')) &&
         std::ranges::none_of(cell, is_lower_or_blank);
}

}  // namespace

std::string Cell::unescaped() const {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    plain += text[i];
    if (quoted && text[i] == '"') ++i;
  }
  return plain;
}

size_t end_of_quotes(std::string_view text) {
  for (size_t at = text.find('"'); at != std::string_view::npos; at = text.find('"', at + 2)) {
    if (!text.substr(at + 1).starts_with('"')) return at + 1;
  }
  return std::string_view::npos;
}

size_t CellCursor::quoted_length() const {
  const size_t end = end_of_quotes(rest_.substr(1));
  return end == std::string_view::npos ? 0 : end + 1;
}

bool is_empty_row(std::string_view record, char delimiter) {
  constexpr char dos_end_of_file = '\x1a';
  // A lone "" is how a missing value is kept apart from an empty row in a single column.
  const bool may_quote = record.starts_with("\"\"") && record.size() > 2 && record[2] == delimiter;
  return std::all_of(record.begin(), record.end(), [&](char letter) {
    return letter == delimiter || is_blank(letter) || letter == dos_end_of_file ||
           (may_quote && letter == '"');
  });
}

bool is_comment(std::string_view record, const TextFormat& format) {
  record = without_blanks(record);
  if (!record.starts_with('#') && !record.starts_with('%') && !record.starts_with("//")) {
    return false;
  }
  CellCursor cursor(record, format.delimiter);
  const std::string_view first = cursor.next()->text;
  if (is_failed_cell(first) || is_missing(first, format)) return false;
  if (format.comments != Comments::detected) return format.comments == Comments::yes;
  const bool overflowed = first.size() > 2 && first.find_first_not_of('#') == std::string::npos &&
                          format.delimiter != TextFormat::spaces && format.cells > 1;
  if (!format.starts_with_text && !overflowed) return true;
  size_t cells = 1;
  while (cursor.next()) ++cells;
  return cells < format.cells;
}

bool could_be_row(std::string_view comment, const TextFormat& format) {
  CellCursor cursor(comment, format.delimiter);
  const std::string_view first = cursor.next()->text;
  size_t cells = 1;
  size_t numbers = 0;
  for (; const auto cell = cursor.next(); ++cells) {
    if (number_in(cell->text, '.', true) || number_in(cell->text, ',', true)) ++numbers;
  }
  if (format.cells > 1)
    return cells == format.cells && numbers > 0 &&
           (first.size() > 1 || format.delimiter != TextFormat::spaces);
  const auto is_like_a_value = [](char letter) {
    return std::isupper(letter) != 0 || std::isdigit(letter) != 0;
  };
  return first.size() > 1 && std::ranges::all_of(first.substr(1, 2), is_like_a_value) &&
         std::ranges::none_of(first, is_blank);
}

RecordKind kind_of_record(std::string_view record, const TextFormat& format) {
  // Most rows, and quickly.
  if (!record.empty() && record[0] >= '-' && record[0] <= '9' && record[0] != '/' &&
      format.skipped_labels.empty())
    return RecordKind::row;
  if (!is_empty_row(record, format.delimiter)) {
    if (is_comment(record, format)) return RecordKind::comment;
    const auto label = format.skipped_labels.empty() ? std::nullopt : summary_label(record, format);
    return label && std::ranges::count(format.skipped_labels, label->word) > 0
               ? RecordKind::skipped_total
               : RecordKind::row;
  }
  const auto delimiters = static_cast<size_t>(std::ranges::count(record, format.delimiter));
  const bool counts = format.cells == 1
                          ? format.keeps_empty_lines
                          : format.keeps_empty_cells && format.delimiter != TextFormat::spaces &&
                                delimiters + 1 >= format.cells;
  return counts && !record.ends_with('\x1a') ? RecordKind::missing_row : RecordKind::empty_line;
}

}  // namespace gpubatch::io
