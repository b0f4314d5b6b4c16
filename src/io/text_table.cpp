#include "io/text_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/columns.hpp"
#include "io/text_cells.hpp"
#include "io/text_number.hpp"
#include "io/text_records.hpp"
#include "io/text_sample.hpp"

namespace gpubatch::io {
namespace {

class TableFinder {
 public:
  TableFinder(const File& file, const RawLayout& layout)
      : file_(file), layout_(layout), options_(layout.text) {}

  ArrayFile find() {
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

    ArrayFile array{file_.name(), file_.stamp(), layout_.dtype.value_or(DType::float64),
                    format_.cells == 1 ? Shape({0}) : Shape({0, format_.cells})};
    array.storage = Storage::text;
    array.offset = body_.empty() ? text_length(file_, format_) : body_.front().units.first;
    array.names = read_names();
    format_.starts_with_text = !numeric_[0];
    if (format_.starts_with_text && header_ != nullptr && !header_->comment) {
      array.offset = std::min(array.offset, header_->units.end() + 1);  // a row may begin with '#'
    }
    const std::vector<std::string> names = array.names;
    pick_columns(array,
                 has_our_labels(names) ? fmt::format("1-{}", format_.cells - 1) : layout_.columns);
    const std::vector<size_t> columns = stored_columns(array);
    refuse_text_columns(columns, names);
    choose_decimal(columns);
    array.text = format_;
    return array;
  }

 private:
  [[noreturn]] void refuse(const SampleRow& row, const std::string& why) const {
    throw InputError(place_in_text(file_, format_, row.units.first) + ": " + why);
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

  /// 0, 1, 2 as pandas names columns, or years, over a row of fractions.
  [[nodiscard]] bool counts_upwards(const SampleRow& row, const SampleRow& below) const {
    if (!fits(row) || !fits(below)) return false;
    const auto cells = cells_of(row);
    const auto cells_below = cells_of(below);
    const size_t first = row.kinds[0] == CellKind::number ? 0 : 1;
    if (format_.cells < first + 2) return false;
    const double start = number_in(cells[first], '.').value_or(-1);
    if (start != 0 && !(start >= 1800 && start <= 2200)) return false;
    for (size_t i = first; i < format_.cells; ++i) {
      if (cells[i] != fmt::format("{:.0f}", start + static_cast<double>(i - first)) ||
          cells_below[i].find_first_of(".,") == std::string_view::npos) {
        return false;
      }
    }
    return true;
  }

  void find_first_row() {
    const SampleRow* title = nullptr;
    size_t next = 0;
    for (; next < rows_.size(); ++next) {
      const SampleRow& row = rows_[next];
      if (row.comment) continue;
      const bool under_header = header_ != nullptr && !row.after_gap && format_.cells > 1;
      if (is_title(row) && !under_header) {
        if (header_ != nullptr && fits(row) && !numeric_[0]) break;
        title = &row;
      } else if (options_.header.has_value()) {
        if (*options_.header && fits(row) && !(is_commented_header(next) && !is_heading(row))) {
          header_ = &rows_[next++];
        }
        break;
      } else if (!is_heading(row)) {
        break;
      } else if (header_ == nullptr || (!under_header && !is_units(row))) {
        header_ = &row;
      } else if (!is_units(row)) {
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
      require_no_header(title != nullptr && title + 1 == body_.data() ? title : nullptr);
    }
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

  void require_no_header(const SampleRow* title_above) const {
    const SampleRow& first = body_.front();
    if (title_above != nullptr && !first.after_gap && title_above->used_cells() > 1 &&
        format_.delimiter != TextFormat::spaces) {
      refuse(
          *title_above,
          fmt::format("it has {}, but the rows below have {}; if it is a title, give --skip-rows",
                      counted(title_above->used_cells(), "cell"), format_.cells));
    }
    const bool mixed = fits(first) && in_numeric_columns(first, CellKind::text) > 0;
    if (mixed || (body_.size() > 1 && counts_upwards(first, body_[1]))) {
      refuse(first,
             fmt::format("'{:.60}' may be a header or a row; give --header yes or --header no",
                         without_blanks(first.text)));
    }
  }

  [[nodiscard]] std::vector<std::string> read_names() const {
    if (header_ == nullptr) return {};
    const std::string text = decoded_text(file_, format_, header_->units);
    std::string_view record = text;
    if (header_->comment)
      record.remove_prefix(std::min(text.find_first_not_of("#%/ "), text.size()));
    std::vector<std::string> names;
    for (CellCursor cursor(record, format_.delimiter); const auto cell = cursor.next();) {
      names.push_back(cell->unescaped());
    }
    names.resize(format_.cells);
    return names;
  }

  /// Our own tables head their rows, and come back as inputs and through --expect.
  [[nodiscard]] bool has_our_labels(const std::vector<std::string>& names) const {
    if (names.size() < 2 || names[0] != "column" || !layout_.columns.empty()) return false;
    return !numeric_[0] || (layout_.shape && layout_.shape->columns() == names.size() - 1);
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

  const File& file_;
  const RawLayout& layout_;
  const TextOptions& options_;
  TextFormat format_;
  std::vector<SampleRow> rows_;
  std::vector<bool> numeric_;
  const SampleRow* header_ = nullptr;
  std::span<const SampleRow> body_;
};

}  // namespace

ArrayFile find_table(const File& file, const RawLayout& layout) {
  return TableFinder(file, layout).find();
}

}  // namespace gpubatch::io
