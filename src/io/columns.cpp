#include "io/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <unordered_map>

#include "core/encoding.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "io/format.hpp"
#include "io/read/picked_reader.hpp"
#include "io/text/cells.hpp"

namespace gpubatch::io {
namespace {

std::optional<size_t> column_number(std::string_view text) {
  size_t number = 0;
  const auto result = std::from_chars(text.begin(), text.end(), number);
  if (result.ec != std::errc() || result.ptr != text.end()) return std::nullopt;
  return number;
}

using ColumnsByName = std::unordered_multimap<std::string_view, size_t>;

/// An item in quotes is a name, and one after '@' is a number or a range. A bare one may be either.
Range find_columns(const ArrayFile& array, const ColumnsByName& by_name, const Cell& cell) {
  const std::string item = cell.unescaped();
  const auto& names = array.labels.columns;
  const size_t columns = array.shape.columns();
  const bool is_position = !cell.quoted && item.starts_with('@');
  const auto ends = split(std::string_view(item).substr(is_position ? 1 : 0), '-');
  const auto first = column_number(ends.front());
  const auto last = column_number(ends.back());
  // Where numbers are names, a name that is absent must not pass for a position.
  const bool is_name = cell.quoted && (by_name.contains(item) ||
                                       std::ranges::any_of(names, [](const std::string& name) {
                                         return column_number(name).has_value();
                                       }));
  const bool numbered = !is_name && ends.size() <= 2 && first && last && *first <= *last;
  if (numbered && *last < columns) {
    if (!is_position && by_name.contains(item) && (*first != *last || names[*first] != item)) {
      throw InputError(fmt::format(
          "--columns: {0} has a column named '{1}', which is not column number {1}; write "
          "'\"{1}\"' for the name, or @{1} for the number",
          array.path, item));
    }
    return {*first, *last - *first + 1};
  }

  if (by_name.count(item) == 1) return {by_name.find(item)->second, 1};
  if (by_name.contains(item)) {
    throw InputError(fmt::format("--columns: {} has several columns named '{}'; give a number",
                                 array.path, item));
  }
  if (numbered || names.empty()) {
    throw NoSuchMember(
        fmt::format("--columns: {} has no column '{}'; it has {}, numbered from 0{}", array.path,
                    item, counted(columns, "column"), numbered ? "" : ", and no names"),
        names);
  }
  if (std::ranges::any_of(item, [](unsigned char byte) { return byte > 127; })) {
    for (const std::string& name : names) require_utf8(name, array.path + ": the name");
  }
  throw NoSuchMember(fmt::format("--columns: {} has no column named '{}'{}", array.path, item,
                                 did_you_mean(item, names)),
                     names);
}

}  // namespace

void pick_columns(ArrayFile& array, std::string_view list) {
  if (list.empty()) return;
  ColumnsByName by_name;
  for (const std::string& name : array.labels.columns) by_name.emplace(name, by_name.size());
  std::vector<Range> runs;
  for (CellCursor items(list, ','); const auto item = items.next();) {
    runs.push_back(find_columns(array, by_name, *item));
  }
  pick_columns(array, std::move(runs));
}

void pick_columns(ArrayFile& array, std::vector<Range> runs) {
  array.picked = std::move(runs);
  size_t count = 0;
  for (const Range run : array.picked) count += run.count;
  const size_t rows = array.shape.rows();
  array.shape = count == 1 ? Shape({rows}) : Shape({rows, count});

  Labels& labels = array.labels;
  if (!labels.columns.empty()) {
    labels.columns = Axis{.texts = std::move(labels.columns)}.at(stored_columns(array)).texts;
  }
  if (labels.axes.empty()) return;
  const bool keeps_coordinates = labels.axes.size() == 2 && labels.axes[1].has_labels();
  const Axis columns = keeps_coordinates ? labels.axes[1].at(stored_columns(array)) : Axis{count};
  labels.axes.resize(1);
  if (count > 1) labels.axes.push_back(columns);
}

std::vector<size_t> stored_columns(const ArrayFile& array) {
  return positions_in(array.picked.empty() ? std::vector{Range{0, array.shape.columns()}}
                                           : array.picked);
}

std::string format_columns(const std::vector<size_t>& columns) {
  std::vector<std::string> items;
  for (const Range run : runs_of(columns)) {
    items.push_back(run.count == 1 ? std::to_string(run.first)
                                   : fmt::format("{}-{}", run.first, run.end() - 1));
  }
  return fmt::format("{}", fmt::join(items, ","));
}

}  // namespace gpubatch::io
