#include "io/text/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/csv.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/text/cells.hpp"
#include "io/text/number.hpp"
#include "io/text/records.hpp"
#include "io/text/sample.hpp"

namespace gpubatch::io {
namespace {

class TableFinder {
 public:
  explicit TableFinder(const Source& source)
      : source_(source), file_(*source.file), layout_(source.options), options_(layout_.text) {
    if (options_.comments) format_.comments = *options_.comments ? Comments::yes : Comments::no;
    format_.keeps_empty_cells = options_.keep_empty_rows.value_or(true);
    format_.keeps_empty_lines = options_.keep_empty_rows.value_or(false);
    format_.missing = layout_.missing;
    for (const std::string& mark : layout_.missing) {
      if (const auto number = number_in(mark, '.')) format_.missing_numbers.push_back(*number);
    }
  }

  TextTable find() {
    const size_t start = skip_lines(detect_encoding(file_, format_));
    format_.rounds_integers = layout_.dtype.has_value();
    if (options_.delimiter) {
      survey(start, *options_.delimiter);
    } else {
      survey(start, detect_delimiter(file_, format_, start));
      if (commas_are_decimal()) survey(start, TextFormat::no_delimiter);
    }
    // A single column may have spaces in its name.
    if (format_.cells == 1 && format_.delimiter == TextFormat::spaces) {
      survey(start, TextFormat::no_delimiter);
    }
    find_first_row();

    ArrayFile array =
        source_.array(delimited_format.name,
                      layout_.as_keys ? DType::int32 : layout_.dtype.value_or(DType::float64),
                      format_.cells == 1 ? Shape({0}) : Shape({0, format_.cells}));
    format_.starts_with_text = !numeric_[0];
    const std::vector<std::string> names = array.labels.columns = read_names();
    array.format_picks = true;
    pick_columns(array, wanted_columns(names));
    const std::vector<size_t> columns = stored_columns(array);
    if (!numeric_[0] && std::ranges::count(columns, 0) == 0) {
      array.label_column = 0;
      if (!names.empty() && !is_index_name(names[0])) array.labels.rows = names[0];
    }
    if (!layout_.as_keys) {
      refuse_text_columns(columns, names);
      choose_decimal(columns);
    }
    const size_t offset = start_of_rows(start);
    array.warnings = std::move(warnings_);
    return {std::move(array), format_, offset};
  }

 private:
  [[noreturn]] void refuse(const SampleRow& row, const std::string& why) const {
    throw InputError(place_in_text(file_, format_, row.units.first) + ": " + why);
  }

  void warn(const SampleRow& row, const std::string& why) {
    warnings_.push_back(place_in_text(file_, format_, row.units.first) + ": " + why);
  }

  [[nodiscard]] std::vector<std::string_view> cells_of(const SampleRow& row) const {
    std::vector<std::string_view> cells;
    for (CellCursor cursor(row.text, format_.delimiter); const auto cell = cursor.next();) {
      cells.push_back(cell->text);
    }
    return cells;
  }

  [[nodiscard]] bool fits(const SampleRow& row) const {
    return !row.comment && row.kinds.size() >= format_.cells && row.used_cells() <= format_.cells;
  }

  [[nodiscard]] size_t skip_lines(size_t offset) const {
    RecordReader reader(file_, format_, offset);
    size_t skipped = 0;
    while (skipped < options_.skip_rows && reader.line()) ++skipped;
    return reader.offset();
  }

  /// Samples the file, and finds the table's width and which of its columns hold numbers.
  void survey(size_t start, char delimiter) {
    format_.delimiter = delimiter;
    format_.cells = 0;
    rows_ = sample_rows(file_, format_, start);
    std::map<size_t, size_t> votes;
    size_t width = 0;
    for (const SampleRow& row : rows_) {
      if (row.comment) continue;
      // Rows of numbers outvote the "rate, 100" lines of a long preamble.
      const size_t numbers = row.count(CellKind::number);
      votes[row.kinds.size()] += numbers * (row.count(CellKind::text) == 0 ? 16 : 1);
      if (votes[row.kinds.size()] > votes[width] || votes[width] == 0) width = row.kinds.size();
    }
    if (width == 0) throw InputError(file_.name() + " holds no values");
    for (const SampleRow& row : rows_) {
      if (row.comment || row.kinds.size() != width) continue;
      format_.cells = std::max({format_.cells, row.used_cells(), size_t{1}});
    }

    // The later half of the sample is the least likely to be titles.
    std::vector<std::ptrdiff_t> leads(format_.cells);
    const auto fitting =
        std::count_if(rows_.begin(), rows_.end(), [&](auto& r) { return fits(r); });
    std::ptrdiff_t seen = 0;
    for (const SampleRow& row : rows_) {
      if (!fits(row) || ++seen <= fitting / 2) continue;
      for (size_t i = 0; i < leads.size(); ++i) {
        leads[i] += row.kinds[i] == CellKind::number ? 1 : row.kinds[i] == CellKind::text ? -1 : 0;
      }
    }
    numeric_.clear();
    const bool no_numbers = votes[width] == 0 && fitting == 1;  // a header alone
    for (const std::ptrdiff_t lead : leads) numeric_.push_back(lead >= 0 || no_numbers);
  }

  /// "1,5" on every line is two integers or one fraction. Only a header or an option can tell.
  [[nodiscard]] bool commas_are_decimal() const {
    if (format_.delimiter != ',' || format_.cells != 2) return false;
    const SampleRow* first = nullptr;
    for (const SampleRow& row : rows_) {
      if (first == nullptr && row.count(CellKind::text) > 0) {
        if (row.kinds.size() == 2) return false;
      } else if (!row.comment) {
        if (!number_in(without_blanks(row.text), ',') && row.kinds.size() > 1) return false;
        if (first == nullptr && row.kinds.size() == 2) first = &row;
      }
    }
    if (first == nullptr) return false;
    if (options_.decimal) return options_.decimal == ',';
    if (layout_.shape) return layout_.shape->columns() == 1;
    refuse_lone_comma(*first);
  }

  [[noreturn]] void refuse_lone_comma(const SampleRow& row) const {
    refuse(row, fmt::format("'{:.40}' may be two columns or one number; give --delimiter comma "
                            "or --decimal comma",
                            without_blanks(row.text)));
  }

  /// How many of the cells that ought to be numbers are of this kind.
  [[nodiscard]] size_t in_numeric_columns(const SampleRow& row, CellKind kind) const {
    size_t count = 0;
    for (size_t i = 0; i < format_.cells; ++i)
      count += numeric_[i] && row.kinds[i] == kind ? 1U : 0U;
    return count;
  }

  /// Spreadsheets pad a title with empty cells to the width of the table.
  [[nodiscard]] bool is_title(const SampleRow& row) const {
    if (row.kinds[0] == CellKind::number) return false;
    if (row.text.find_first_not_of("-=\r") == std::string::npos && row.text.size() > 3) return true;
    if (!fits(row)) return row.count(CellKind::text) > 0;
    if (options_.header == false && !numeric_[0]) return false;
    if (row.kinds[0] != CellKind::text || 2 * row.used_cells() > format_.cells) return false;
    return numeric_[0] || row.count(CellKind::number) == 0;
  }

  [[nodiscard]] bool is_heading(const SampleRow& row) const {
    return fits(row) && in_numeric_columns(row, CellKind::text) > 0 &&
           in_numeric_columns(row, CellKind::number) == 0;
  }

  [[nodiscard]] bool is_units(const SampleRow& row) const {
    const auto cells = cells_of(row);
    return std::all_of(cells.begin(), cells.end(), [](std::string_view cell) {
      return cell.empty() || cell == "-" || cell.starts_with('[') || cell.starts_with('(');
    });
  }

  /// How many cells, to the end of a row, are 0, 1, 2 as pandas names columns, or years.
  [[nodiscard]] size_t numbered_cells(const SampleRow& row) const {
    const size_t first = row.kinds[0] == CellKind::number ? 0 : 1;
    if (!fits(row) || format_.cells == first) return 0;
    const auto cells = cells_of(row);
    const double start = number_in(cells[first], '.').value_or(-1);
    if (start != 0 && !(start >= 1800 && start <= 2200 && format_.cells > first + 1)) return 0;
    for (size_t i = first; i < format_.cells; ++i) {
      if (cells[i] != fmt::format("{:.0f}", start + static_cast<double>(i - first))) return 0;
    }
    return format_.cells - first;
  }

  /// Of the last `columns` cells in these rows, the share that are not written as whole numbers.
  [[nodiscard]] double share_of_fractions(std::span<const SampleRow> rows, size_t columns) const {
    double fractions = 0;
    double all = 0;
    for (const SampleRow& row : rows) {
      if (!fits(row)) continue;
      const auto cells = cells_of(row);
      for (size_t i = format_.cells - columns; i < format_.cells; ++i, ++all) {
        if (cells[i].empty() ||
            cells[i].find_first_not_of("+-0123456789") != std::string_view::npos)
          ++fractions;
      }
    }
    return all == 0 ? 0 : fractions / all;
  }

  /// Whether the first cells from that row on go 0, 1, 2 or 1, 2, 3.
  [[nodiscard]] bool are_counted(size_t first) const {
    const size_t start = first < rows_.size() && cells_of(rows_[first])[0] == "0" ? 0 : 1;
    for (size_t i = first; i < rows_.size(); ++i) {
      if (cells_of(rows_[i])[0] != std::to_string(start + i - first)) return false;
    }
    return first + 1 < rows_.size();
  }

  /// R's write.table gives the column of row names no heading at all.
  [[nodiscard]] bool could_be_short_header(size_t row) const {
    const SampleRow& above = rows_[row];
    return row + 1 < rows_.size() && above.kinds.size() + 1 == format_.cells &&
           options_.header != false && above.count(CellKind::text) == above.kinds.size() &&
           fits(rows_[row + 1]) && !rows_[row + 1].after_gap &&
           in_numeric_columns(rows_[row + 1], CellKind::text) == 0;
  }

  [[nodiscard]] bool is_short_header(size_t row) const {
    if (!could_be_short_header(row)) return false;
    const bool are_quoted =
        rows_[row].text.starts_with('"') && rows_[row + 1].text.starts_with('"');
    return !numeric_[0] || are_quoted ||
           (format_.cells > 2 && are_counted(row + 1) &&
            (format_.delimiter != TextFormat::spaces || options_.header));
  }

  /// ",0,1,2" above an index.
  [[nodiscard]] bool is_numbered_header(size_t row) const {
    if (rows_[row].kinds[0] != CellKind::empty || numbered_cells(rows_[row]) == 0 ||
        row + 1 == rows_.size())
      return false;
    return !numeric_[0] ||
           cells_of(rows_[row + 1])[0].find_first_not_of("0123456789") == std::string_view::npos;
  }

  void find_first_row() {
    const SampleRow* title = nullptr;
    size_t next = 0;
    for (; next < rows_.size(); ++next) {
      const SampleRow& row = rows_[next];
      if (row.comment) continue;
      const bool under_header = header_ != nullptr && !row.after_gap && format_.cells > 1;
      if (header_ == nullptr &&
          (is_short_header(next) || (!options_.header && is_numbered_header(next)))) {
        header_ = &rows_[next++];
        break;
      }
      if (is_title(row) && !under_header) {
        if (header_ != nullptr && fits(row) && !numeric_[0]) break;
        title = &row;
      } else if (options_.header.has_value()) {
        if (*options_.header && fits(row) && !(is_commented_header(next) && !is_heading(row))) {
          if (title != nullptr && title + 1 == &row && !is_heading(row))
            require_header_below(*title, row);
          header_ = &rows_[next++];
        }
        break;
      } else if (!is_heading(row)) {
        break;
      } else if (header_ == nullptr || (!under_header && !is_units(row))) {
        header_ = &row;
        warn_if_only_marks(row, "is taken for the header");
      } else if (is_units(row)) {
        warn_if_only_marks(row, "is taken for a row of units");
      } else {
        refuse(row,
               "a second row of text follows the header; give --skip-rows to pass over "
               "the lines above the header, or above the numbers");
      }
    }
    body_ = std::span(rows_).subspan(next);
    if (header_ != nullptr || body_.empty()) return;
    if (is_commented_header(next)) {
      header_ = &rows_[next - 1];
    } else if (!options_.header) {
      require_no_header(
          title != nullptr && title + 1 == body_.data() && !body_[0].after_gap ? title : nullptr);
    }
  }

  /// "***" or "-,-" could as well be missing values.
  void warn_if_only_marks(const SampleRow& row, const std::string& fate) {
    const auto is_of_a_word = [](char letter) {
      return std::isalnum(letter) != 0 || letter < 0 || letter == '[' || letter == '%';
    };
    if (std::ranges::any_of(row.text, is_of_a_word) || row.text.find("--") != std::string::npos)
      return;
    warn(row, fmt::format("'{:.40}' {}; if those values are missing, give --missing",
                          without_blanks(row.text), fate));
  }

  /// With --header yes, a row of values must not stand in for a header that does not fit.
  void require_header_below(const SampleRow& title, const SampleRow& row) const {
    if (row.after_gap || numbered_cells(row) > 1) return;
    refuse(title, fmt::format("it has {}, but the rows below have {}; if the header is the next "
                              "line, give --skip-rows",
                              counted(title.used_cells(), "cell"), format_.cells));
  }

  /// Whether the line above a row is a header behind '#', as numpy.savetxt writes it.
  [[nodiscard]] bool is_commented_header(size_t row) const {
    if (row == 0 || !rows_[row - 1].comment || options_.header == false) return false;
    const SampleRow& above = rows_[row - 1];
    const bool by_spaces = format_.delimiter == TextFormat::spaces;
    const size_t cells = above.kinds.size() - (by_spaces && cells_of(above)[0].size() == 1 ? 1 : 0);
    // Any remark of the right number of words would do, so there the user has to want names.
    const bool wanted = options_.header.has_value() ||
                        layout_.columns.find_first_not_of("0123456789,-") != std::string::npos;
    return cells == format_.cells && above.count(CellKind::number) == 0 &&
           (wanted || (!by_spaces && cells > 1));
  }

  void require_no_header(const SampleRow* title_above) {
    const SampleRow& first = body_.front();
    if (title_above != nullptr && title_above->used_cells() > 1 &&
        format_.delimiter != TextFormat::spaces) {
      refuse(
          *title_above,
          fmt::format("it has {}, but the rows below have {}; if it is a title, give --skip-rows",
                      counted(title_above->used_cells(), "cell"), format_.cells));
    }
    const auto above = static_cast<size_t>(body_.data() - rows_.data()) - 1;
    if (title_above != nullptr &&
        (!numeric_[0] || (could_be_short_header(above) && are_counted(above + 1)))) {
      warn(*title_above,
           fmt::format(
               "'{:.40}' is passed over as a title; --skip-rows says so, and --header {} says not",
               without_blanks(title_above->text), numeric_[0] ? "yes" : "no"));
    }

    const size_t numbered = body_.size() > 1 ? numbered_cells(first) : 0;
    const double fractions = numbered == 0 ? 0 : share_of_fractions(body_.subspan(1), numbered);
    const bool is_suspect =
        numbered > 1 && (share_of_fractions(body_.subspan(1, 1), numbered) == 1 ||
                         (numbered > 2 && fractions > 0.5));
    const std::string shown = fmt::format("'{:.60}'", without_blanks(first.text));
    if ((fits(first) && in_numeric_columns(first, CellKind::text) > 0) || is_suspect) {
      refuse(first, shown + " may be a header or a row; give --header yes or --header no");
    }
    if (numbered > 1 || (numbered == 1 && format_.cells == 1 && fractions > 0.9)) {
      warn(first,
           shown + " is counted as a row, but may be a header; give --header yes or --header no");
    }
  }

  [[nodiscard]] std::vector<std::string> read_names() const {
    if (header_ == nullptr) return {};
    const std::string text = decoded_text(file_, format_, header_->units);
    std::string_view record = text;
    if (header_->comment)
      record.remove_prefix(std::min(text.find_first_not_of("#%/ "), text.size()));
    std::vector<std::string> names(header_->comment || fits(*header_) ? 0 : 1);
    for (CellCursor cursor(record, format_.delimiter); const auto cell = cursor.next();) {
      names.push_back(csv_name(cell->unescaped()));
    }
    names.resize(format_.cells);
    return names;
  }

  [[nodiscard]] static bool is_index_name(const std::string& name) {
    return name.empty() || name.starts_with("Unnamed: 0");
  }

  /// Without a word from the user, all but the labels in front: the index that pandas and R write,
  /// or those of our own tables, which come back as inputs and through --expect.
  [[nodiscard]] std::string wanted_columns(const std::vector<std::string>& names) {
    if (!source_.member.empty()) {
      if (!layout_.columns.empty())
        source_.refuse("it is one column, so --columns has none to pick from");
      std::string quoted = "\"";
      for (const char letter : source_.member) quoted.append(letter == '"' ? 2 : 1, letter);
      return quoted + '"';
    }
    if (names.size() < 2 || !layout_.columns.empty()) return layout_.columns;
    const size_t told = layout_.shape ? layout_.shape->columns() : 0;
    if (names[0] == "column" && (!numeric_[0] || told == names.size() - 1))
      return fmt::format("1-{}", names.size() - 1);
    const auto labels =
        static_cast<size_t>(std::ranges::find_if_not(names, is_index_name) - names.begin());
    if (labels == 0 || labels == names.size() || told == names.size()) return "";
    if (std::count(numeric_.begin(), numeric_.begin() + static_cast<std::ptrdiff_t>(labels), true) >
        0) {
      warn(*header_,
           fmt::format(
               "column 0 has no name, and is left out as an index; --columns {1}-{0} says so, and "
               "--columns 0-{0} counts it",
               names.size() - 1, labels));
    }
    return fmt::format("{}-{}", labels, names.size() - 1);
  }

  /// Rows that are empty or begin with '#' may come before the first one of the sample.
  [[nodiscard]] size_t start_of_rows(size_t start) const {
    if (body_.empty()) return text_length(file_, format_);
    const size_t first = body_.front().units.first;
    for (const SampleRow& row : std::span(rows_.data(), body_.data())) {
      if (row.comment && &row != header_) continue;
      const bool is_title_row = &row != header_ && !fits(row);
      start = is_title_row || header_ == nullptr ? first : row.units.end() + 1;
    }
    if (header_ != nullptr && !header_->comment) return start;
    TextFormat by_marks = format_;
    by_marks.starts_with_text = false;
    for (RecordReader reader(file_, by_marks, start); reader.offset() < first;) {
      const std::string_view record = reader.record().value();
      if (is_comment(record, by_marks) && !could_be_row(record, format_)) start = reader.offset();
    }
    return start;
  }

  void refuse_text_columns(const std::vector<size_t>& columns,
                           const std::vector<std::string>& names) const {
    std::vector<size_t> numeric;
    std::copy_if(columns.begin(), columns.end(), std::back_inserter(numeric),
                 [&](size_t column) { return numeric_[column]; });
    for (const SampleRow& row : body_) {
      for (const size_t column : columns) {
        if (numeric_[column] || !fits(row) || row.kinds[column] != CellKind::text) continue;
        refuse(row, fmt::format("column {}{} holds text, such as '{:.40}'; {}", column,
                                names.empty() ? "" : fmt::format(" ('{:.40}')", names[column]),
                                cells_of(row)[column],
                                numeric.empty() ? "see --delimiter, --skip-rows and --columns"
                                                : fmt::format("--columns {} leaves out the text",
                                                              format_columns(numeric))));
      }
    }
  }

  /// The first number that can be read only one way decides. A later one that differs is an error.
  void choose_decimal(const std::vector<size_t>& columns) {
    format_.decimal_given = options_.decimal.has_value();
    format_.decimal = options_.decimal.value_or('.');
    if (format_.decimal_given) return;
    std::optional<std::pair<const SampleRow*, std::string_view>> doubt;
    for (const SampleRow& row : body_) {
      if (!fits(row)) continue;
      const auto cells = cells_of(row);
      for (const size_t column : columns) {
        const std::string_view cell = cells[column];
        const size_t last_mark = cell.find_last_of(".,");
        if (row.kinds[column] != CellKind::number || last_mark == std::string_view::npos) continue;
        const char mark = cell[last_mark];
        if (mark == ',' && !options_.delimiter && without_blanks(row.text) == cell &&
            !layout_.shape) {
          refuse_lone_comma(row);
        }
        if (!could_be_grouped(cell, mark)) {
          format_.decimal = mark;
          return;
        }
        // Points group thousands only where semicolons divide cells.
        if (!doubt && (mark == ',' || format_.delimiter == ';')) doubt = {&row, cell};
      }
    }
    if (!doubt) return;
    refuse(*doubt->first, fmt::format("'{:.40}' may be a fraction or have its thousands marked; "
                                      "give --decimal point or --decimal comma",
                                      doubt->second));
  }

  const Source& source_;
  const File& file_;
  const ReadOptions& layout_;
  const TextOptions& options_;
  TextFormat format_;
  std::vector<SampleRow> rows_;
  std::vector<bool> numeric_;
  const SampleRow* header_ = nullptr;
  std::vector<std::string> warnings_;
  std::span<const SampleRow> body_;
};

}  // namespace

TextTable find_table(const Source& source) { return TableFinder(source).find(); }

}  // namespace gpubatch::io
