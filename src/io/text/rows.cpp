#include "io/text/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/thread_pool.hpp"
#include "io/text/cells.hpp"
#include "io/text/records.hpp"

namespace gpubatch::io {
namespace {

enum class Summary { none, likely, sure };

Summary summary_in(std::string_view cell) {
  constexpr std::array totals{"total",  "totals", "grand total", "subtotal",
                              "sum",    "summe",  "gesamt",      "gesamtergebnis",
                              "totaal", "totale", "somme"};
  constexpr std::array others{"mean", "average", "avg", "median",
                              "all",  "overall", "std", "mittelwert"};
  if (cell.ends_with(':')) cell.remove_suffix(1);
  if (cell.size() < 3 || cell.size() > 14 || std::isalpha(cell[0]) == 0) return Summary::none;
  const std::string word = to_lower(cell);
  if (std::ranges::count(totals, word) > 0) return Summary::sure;
  return std::ranges::count(others, word) > 0 ? Summary::likely : Summary::none;
}

/// "Total (3 rows)" or "North Total", which may as well be ordinary names.
bool mentions_total(std::string_view cell) {
  const auto words = split(cell, ' ');
  return summary_in(words.front()) == Summary::sure || summary_in(words.back()) == Summary::sure ||
         cell == "合計" || cell == "合计" || cell == "总计" || cell == "Итого";
}

/// Some lines of one kind.
struct Lines {
  size_t count = 0;
  size_t first_offset = 0;

  void add(const Lines& later) {
    if (count == 0) first_offset = later.first_offset;
    count += later.count;
  }
};

/// The rows that begin in one stretch of a file.
struct RowScan {
  size_t first_offset = SIZE_MAX;  ///< of its first row, or of the next one if it has none
  size_t next_offset = 0;          ///< of the first row after it
  size_t rows = 0;
  std::vector<std::pair<size_t, size_t>> marks{};  ///< row and offset
  Lines missing_rows{};
  Lines last_missing_rows{};  ///< those of them that no other row follows
  Lines empty_lines{};        ///< above a row
  Lines doubtful_comments{};
  Lines totals{};

  void append(const RowScan& later) {
    for (const auto& [row, offset] : later.marks) marks.emplace_back(rows + row, offset);
    rows += later.rows;
    next_offset = later.next_offset;
    if (later.last_missing_rows.count < later.rows) last_missing_rows = {};
    for (Lines RowScan::*lines :
         {&RowScan::missing_rows, &RowScan::last_missing_rows, &RowScan::empty_lines,
          &RowScan::doubtful_comments, &RowScan::totals}) {
      (this->*lines).add(later.*lines);
    }
  }
};

/// What lies before a stretch's first row is its own only if it `is_first`.
RowScan scan_rows(RecordReader& reader, const TextFormat& format, size_t end, size_t mark_spacing,
                  bool is_first) {
  RowScan scan;
  Lines empty_lines;
  while (const auto record = reader.record()) {
    const Lines line{1, reader.start()};
    const RecordKind kind = kind_of_record(*record, format);
    const bool is_own = is_first || scan.rows > 0;
    if (kind == RecordKind::empty_line && is_own) empty_lines.add(line);
    if (kind == RecordKind::comment && is_own && could_be_row(*record, format))
      scan.doubtful_comments.add(line);
    if (kind > RecordKind::missing_row) continue;

    scan.empty_lines.add(std::exchange(empty_lines, {}));
    if (reader.start() >= end) break;
    if (scan.marks.empty() || reader.start() >= scan.marks.back().second + mark_spacing) {
      scan.marks.emplace_back(scan.rows, reader.start());
    }
    ++scan.rows;
    if (kind == RecordKind::missing_row) {
      scan.missing_rows.add(line);
      scan.last_missing_rows.add(line);
      continue;
    }
    scan.last_missing_rows = {};
    if (!format.starts_with_text) continue;
    // The second is how spreadsheets label the total of a group.
    const std::string_view label = CellCursor(*record, format.delimiter).next()->text;
    if (summary_in(label) == Summary::sure || label.ends_with(" Total")) scan.totals.add(line);
  }
  scan.next_offset = reader.start();
  scan.first_offset = scan.marks.empty() ? scan.next_offset : scan.marks.front().second;
  return scan;
}

/// Each stretch is scanned as if it began outside quotes. One that then fails to meet the stretch
/// before it is scanned again from the right place.
RowScan scan_file(const File& file, const TextFormat& format, size_t start, size_t threads) {
  constexpr size_t most_marks = 256 * kib;
  const size_t length = text_length(file, format) - start;
  const size_t spacing = std::max(32 * kib, length / most_marks);
  const Split stretches{{start, length}, 64 * spacing};
  std::vector<RowScan> scans(stretches.parts());
  if (threads > 1 && scans.size() > 1) {
    ThreadPool(std::min(threads, scans.size())).for_each(scans.size(), [&](size_t i, size_t) {
      try {
        RecordReader reader(file, format, stretches[i].first - (i > 0 ? 1 : 0));
        if (i > 0) reader.line();
        scans[i] = scan_rows(reader, format, stretches[i].end(), spacing, i == 0);
      } catch (const InputError&) {
        scans[i] = {};  // If the fault is real, the second scan meets it too.
      }
    });
  }
  RowScan whole{.next_offset = start};
  for (size_t i = 0; i < scans.size(); ++i) {
    if (scans[i].first_offset != whole.next_offset) {
      RecordReader reader(file, format, whole.next_offset);
      scans[i] = scan_rows(reader, format, stretches[i].end(), spacing, i == 0);
    }
    whole.append(std::exchange(scans[i], {}));
  }
  return whole;
}

class RowJudge {
 public:
  RowJudge(const Source& source, TextTable& table)
      : file_(*source.file), options_(source.options.text), table_(table) {}

  void judge(const RowScan& scan) {
    size_t rows = scan.rows;
    if (!options_.keep_empty_rows) {
      const Lines last = scan.last_missing_rows;
      rows -= last.count;
      warn({scan.missing_rows.count - last.count, scan.missing_rows.first_offset},
           "has only delimiters, and counts as a row of missing values; give --empty-rows keep or "
           "skip");
      warn(last,
           "has only delimiters and no row follows, so it is passed over; give --empty-rows keep "
           "or skip");
      if (table_.format.cells == 1)
        warn(scan.empty_lines, "is empty, and is passed over; give --empty-rows keep or skip");
    }
    if (!options_.comments)
      warn(scan.doubtful_comments,
           "may be a row, but is passed over as a comment; give --comments yes or no");
    rows -= std::min(rows, options_.skip_footer.value_or(0));
    for (const auto& [row, offset] : scan.marks) {
      if (row >= rows) break;
      table_.format.marked_rows.push_back(row);
      table_.format.marked_offsets.push_back(offset);
    }
    table_.array.shape = table_.array.shape.with_rows(rows);
    table_.array.stored_shape = table_.array.stored_shape.with_rows(rows);
    if (options_.skip_footer == 0 || rows < 2) return;
    if (!options_.skip_footer) judge_last_row(rows - 1);
    Lines totals = scan.totals;
    totals.count -= std::min(totals.count, options_.skip_footer.value_or(0));
    warn(totals,
         "may be a total of other rows, but is counted; remove it, or give --skip-footer 0");
  }

 private:
  void warn(const Lines& lines, const std::string& what) {
    if (lines.count == 0) return;
    const std::string place = place_in_text(file_, table_.format, lines.first_offset);
    table_.array.warnings.push_back(
        fmt::format("{}: the line{} {}", place,
                    lines.count > 1 ? fmt::format(", like {} more,", lines.count - 1) : "", what));
  }

  void judge_last_row(size_t last) {
    const TextFormat& format = table_.format;
    RecordReader reader(file_, format, format.marked_offsets.back());
    size_t unlabelled = 0;
    std::string_view row;
    for (size_t number = format.marked_rows.back(); number <= last; ++number) {
      row = reader.row().value();
      if (CellCursor(row, format.delimiter).next()->text.empty()) ++unlabelled;
    }
    const bool lacks_label = format.starts_with_text && unlabelled == 1 &&
                             CellCursor(row, format.delimiter).next()->text.empty();
    Summary summary = lacks_label ? Summary::likely : Summary::none;
    for (CellCursor cells(row, format.delimiter); const auto cell = cells.next();) {
      summary = std::max({summary, summary_in(cell->text),
                          mentions_total(cell->text) ? Summary::likely : Summary::none});
    }
    const std::string advice =
        "may sum up the other rows; give --skip-footer 1 to leave it out, or --skip-footer 0";
    if (summary == Summary::sure)
      throw InputError(fmt::format("{}: '{:.40}' {}", reader.place(), without_blanks(row), advice));
    if (summary == Summary::likely) warn({1, reader.start()}, "is counted, but " + advice);
  }

  const File& file_;
  const TextOptions& options_;
  TextTable& table_;
};

}  // namespace

void find_rows(const Source& source, TextTable& table) {
  RowJudge(source, table)
      .judge(scan_file(*source.file, table.format, table.offset, source.options.threads));
}

}  // namespace gpubatch::io
