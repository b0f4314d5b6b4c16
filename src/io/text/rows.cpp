#include "io/text/rows.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/encoding.hpp"
#include "core/error.hpp"
#include "core/thread_pool.hpp"
#include "io/text/cells.hpp"
#include "io/text/records.hpp"
#include "io/text/spelling.hpp"
#include "io/text/totals.hpp"

namespace gpubatch::io {
namespace {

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
  Lines commented_rows{};
  std::vector<LabelledRows> labelled{};
  unsigned spellings = 0;
  std::vector<std::pair<size_t, unsigned>> new_spellings{};  // By row, since a footer has its own.

  void add(const LabelledRows& later) {
    const auto known = std::ranges::find_if(labelled, [&](const LabelledRows& some) {
      return some.label.word == later.label.word && some.label.column == later.label.column;
    });
    if (known == labelled.end()) {
      labelled.push_back(later);
    } else {
      known->count += later.count;
    }
  }

  void add_spelling(size_t row, unsigned spelling) {
    if ((spellings & spelling) == 0) new_spellings.emplace_back(row, spelling);
    spellings |= spelling;
  }

  void append(const RowScan& later) {
    for (const auto& [row, offset] : later.marks) marks.emplace_back(rows + row, offset);
    for (const auto& [row, spelling] : later.new_spellings) add_spelling(rows + row, spelling);
    for (LabelledRows some : later.labelled) {
      some.first_row += rows;
      add(some);
    }
    rows += later.rows;
    next_offset = later.next_offset;
    if (later.last_missing_rows.count < later.rows) last_missing_rows = {};
    for (Lines RowScan::*lines :
         {&RowScan::missing_rows, &RowScan::last_missing_rows, &RowScan::empty_lines,
          &RowScan::doubtful_comments, &RowScan::commented_rows}) {
      (this->*lines).add(later.*lines);
    }
  }
};

/// What lies before a stretch's first row is its own only if it `is_first`.
RowScan scan_rows(RecordReader& reader, const TextTable& table, size_t end, size_t mark_spacing,
                  bool is_first) {
  const TextFormat& format = table.format;
  RowScan scan;
  Lines empty_lines;
  while (const auto record = reader.record()) {
    const Lines line{1, reader.start()};
    const RecordKind kind = kind_of_record(*record, format);
    const bool is_own = is_first || scan.rows > 0;
    if (kind == RecordKind::empty_line && is_own) empty_lines.add(line);
    if (kind == RecordKind::comment && is_own && could_be_row(*record, format)) {
      // No number begins with "# ".
      const std::string_view text = without_blanks(*record);
      const size_t after_mark = text.find_first_not_of("#%/");
      const bool is_plain = after_mark < text.size() && is_blank(text[after_mark]) &&
                            text[after_mark] != format.delimiter;
      (is_plain ? scan.commented_rows : scan.doubtful_comments).add(line);
    }
    if (kind > RecordKind::missing_row) continue;

    scan.empty_lines.add(std::exchange(empty_lines, {}));
    if (reader.start() >= end) break;
    if (scan.marks.empty() || reader.start() >= scan.marks.back().second + mark_spacing) {
      scan.marks.emplace_back(scan.rows, reader.start());
    }
    ++scan.rows;
    if (format.comments == Comments::detected && record->starts_with("# "))
      scan.doubtful_comments.add(line);
    if (table.spelt_column)
      scan.add_spelling(scan.rows - 1, spelling_in(*record, *table.spelt_column, format));
    if (kind == RecordKind::missing_row) {
      scan.missing_rows.add(line);
      scan.last_missing_rows.add(line);
      continue;
    }
    scan.last_missing_rows = {};
    if (const auto label = summary_label(*record, format))
      scan.add({*label, scan.rows - 1, reader.start()});
  }
  scan.next_offset = reader.start();
  scan.first_offset = scan.marks.empty() ? scan.next_offset : scan.marks.front().second;
  return scan;
}

/// Each stretch is scanned as if it began outside quotes. One that then fails to meet the stretch
/// before it is scanned again from the right place.
RowScan scan_file(const File& file, const TextTable& table, size_t threads) {
  const TextFormat& format = table.format;
  const size_t start = table.offset;
  constexpr size_t most_marks = 256 * kib;
  const size_t length = file.stamp().bytes - start;
  const size_t spacing = std::max(32 * kib, length / most_marks);
  const Split stretches{{start, length}, 64 * spacing};
  std::vector<RowScan> scans(stretches.parts());
  if (threads > 1 && scans.size() > 1) {
    ThreadPool(std::min(threads, scans.size())).for_each(scans.size(), [&](size_t i, size_t) {
      try {
        RecordReader reader(file, format, stretches[i].first - (i > 0 ? 1 : 0));
        if (i > 0) reader.line();
        scans[i] = scan_rows(reader, table, stretches[i].end(), spacing, i == 0);
      } catch (const InputError&) {
        scans[i] = {};  // If the fault is real, the second scan meets it too.
      }
    });
  }
  RowScan whole{.next_offset = start};
  for (size_t i = 0; i < scans.size(); ++i) {
    if (scans[i].first_offset != whole.next_offset) {
      RecordReader reader(file, format, whole.next_offset);
      scans[i] = scan_rows(reader, table, stretches[i].end(), spacing, i == 0);
    }
    whole.append(std::exchange(scans[i], {}));
  }
  return whole;
}

class RowJudge {
 public:
  RowJudge(const SourceFile& source, TextTable& table)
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
    if (!options_.comments) {
      if (scan.doubtful_comments.count > 0)
        refuse(scan.doubtful_comments.first_offset,
               "may be a row or a comment; give --comments yes or no");
      warn(scan.commented_rows, "is like a row, but is passed over as a comment");
    }
    rows -= rows_in_footer(scan, rows);
    mark(scan, rows);
    for (const auto& [row, spelling] : scan.new_spellings)
      table_.format.spellings |= row < rows ? spelling : 0;
    table_.array.shape = table_.array.shape.with_rows(rows);
    table_.array.stored_shape = table_.array.stored_shape.with_rows(rows);
    if (options_.skip_footer != 0 && options_.keep_totals != true && !table_.is_ours && rows > 1)
      refuse_totals(scan, {file_, table_.format, rows});
  }

  /// For --totals skip. Beside true totals, a category such as Average stays.
  void choose_skipped_labels(const RowScan& scan) {
    mark(scan, scan.rows);
    std::vector<std::string> summaries;
    std::vector<std::string> categories;
    for (const LabelledRows& some : scan.labelled) {
      const bool is_summary = some.label.is_total || some.count == 1 ||
                              sums_up(scan, {file_, table_.format, scan.rows}, some);
      (is_summary ? summaries : categories).emplace_back(some.label.word);
    }
    table_.format.skipped_labels = summaries.empty() ? categories : summaries;
  }

 private:
  void mark(const RowScan& scan, size_t rows) {
    table_.format.marked_rows.clear();
    table_.format.marked_offsets.clear();
    for (const auto& [row, offset] : scan.marks) {
      if (row >= rows) break;
      table_.format.marked_rows.push_back(row);
      table_.format.marked_offsets.push_back(offset);
    }
  }

  [[nodiscard]] bool sums_up(const RowScan& scan, const MarkedTable& table,
                             const LabelledRows& some) const {
    const bool is_shown = std::ranges::count(table_.group_columns, some.label.column) > 0;
    return (!is_shown && looks_like_summary(table, some, scan.labelled.size())) ||
           numbers_sum_up(table, some);
  }

  void refuse_totals(const RowScan& scan, const MarkedTable& table) const {
    constexpr std::string_view about_the_last =
        "may sum up the other rows; give --skip-footer 1 to leave it out, or --totals keep";
    for (const LabelledRows& some : scan.labelled) {
      const bool is_known =
          std::ranges::count(options_.known_labels, some.label.word, summary_word) > 0;
      if (some.first_row >= table.rows || is_known || !sums_up(scan, table, some)) continue;
      refuse(some.first_offset,
             some.first_row + 1 == table.rows && !options_.skip_footer
                 ? about_the_last
                 : "may sum up other rows; give --totals skip to leave out such rows, or --totals "
                   "keep");
    }
    if (options_.skip_footer) return;
    if (const auto offset = total_in_last_row(table)) refuse(*offset, about_the_last);
  }

  void warn(const Lines& lines, const std::string& what) {
    if (lines.count == 0) return;
    const std::string place = place_in_text(file_, table_.format, lines.first_offset);
    table_.array.warnings.push_back(
        fmt::format("{}: the line{} {}", place,
                    lines.count > 1 ? fmt::format(", like {} more,", lines.count - 1) : "", what));
  }

  /// Totals that are skipped are not among the rows, but --skip-footer counts them.
  [[nodiscard]] size_t rows_in_footer(const RowScan& scan, size_t rows) const {
    const size_t footer = options_.skip_footer.value_or(0);
    const size_t most = std::min(rows, footer);
    if (most == 0 || table_.format.skipped_labels.empty()) return most;
    auto [row, offset] =
        *std::prev(std::ranges::upper_bound(scan.marks, std::pair(rows - most, SIZE_MAX)));
    std::vector<bool> are_rows;
    for (RecordReader reader(file_, table_.format, offset); const auto record = reader.record();) {
      const RecordKind kind = kind_of_record(*record, table_.format);
      const bool is_row = kind <= RecordKind::missing_row && row++ < rows;
      if (is_row || kind == RecordKind::skipped_total) are_rows.push_back(is_row);
    }
    const auto last = static_cast<std::ptrdiff_t>(std::min(footer, are_rows.size()));
    return static_cast<size_t>(std::count(are_rows.end() - last, are_rows.end(), true));
  }

  [[noreturn]] void refuse(size_t offset, std::string_view why) const {
    RecordReader reader(file_, table_.format, offset);
    const std::string line = printable(without_blanks(reader.line().value()));
    throw InputError(fmt::format("{}: '{:.40}' {}", reader.place(), line, why));
  }

  const File& file_;
  const TextOptions& options_;
  TextTable& table_;
};

}  // namespace

void find_rows(const SourceFile& source, TextTable& table) {
  RowJudge judge(source, table);
  RowScan scan = scan_file(*source.file, table, source.options.threads);
  if (source.options.text.keep_totals == false && !scan.labelled.empty()) {
    judge.choose_skipped_labels(scan);
    scan = scan_file(*source.file, table, source.options.threads);
  }
  judge.judge(scan);
}

}  // namespace gpubatch::io
