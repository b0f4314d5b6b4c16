#include "io/columns.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/text_cells.hpp"

namespace gpubatch::io {
namespace {

std::optional<size_t> column_number(std::string_view text) {
  size_t number = 0;
  const auto result = std::from_chars(text.begin(), text.end(), number);
  if (result.ec != std::errc() || result.ptr != text.end()) return std::nullopt;
  return number;
}

Range find_columns(const ArrayFile& array, const std::string& item) {
  const size_t columns = array.shape.columns();
  const auto ends = split(item, '-');
  const auto first = column_number(ends.front());
  const auto last = column_number(ends.back());
  const bool numbered = ends.size() <= 2 && first && last && *first <= *last;
  if (numbered && *last < columns) return {*first, *last - *first + 1};

  const auto& names = array.names;
  const auto named = std::find(names.begin(), names.end(), item);
  if (named != names.end()) {
    if (std::find(named + 1, names.end(), item) == names.end()) {
      return {static_cast<size_t>(named - names.begin()), 1};
    }
    throw InputError(fmt::format("--columns: {} has several columns named '{}'; give a number",
                                 array.path, item));
  }
  if (numbered || names.empty()) {
    throw InputError(fmt::format("--columns: {} has no column '{}'; it has {}, numbered from 0{}",
                                 array.path, item, counted(columns, "column"),
                                 numbered ? "" : ", and no names"));
  }
  throw InputError(fmt::format("--columns: {} has no column named '{}'{}", array.path, item,
                               did_you_mean(item, names)));
}

}  // namespace

void pick_columns(ArrayFile& array, std::string_view list) {
  array.stored_shape = array.shape;
  if (list.empty()) return;
  std::vector<std::string> names;
  size_t count = 0;
  for (CellCursor items(list, ','); const auto item = items.next();) {
    const Range run = find_columns(array, item->unescaped());
    array.picked.push_back(run);
    count += run.count;
    for (size_t i = run.first; i < std::min(run.end(), array.names.size()); ++i) {
      names.push_back(array.names[i]);
    }
  }
  array.names = std::move(names);
  const size_t rows = array.shape.rows();
  array.shape = count == 1 ? Shape({rows}) : Shape({rows, count});
}

std::vector<size_t> stored_columns(const ArrayFile& array) {
  std::vector<size_t> columns;
  columns.reserve(array.shape.columns());
  const std::vector<Range> all{{0, array.shape.columns()}};
  for (const Range run : array.picked.empty() ? all : array.picked) {
    for (size_t column = run.first; column < run.end(); ++column) columns.push_back(column);
  }
  return columns;
}

std::string format_columns(const std::vector<size_t>& columns) {
  std::vector<std::string> runs;
  for (size_t first = 0, last = 0; first < columns.size(); first = ++last) {
    while (last + 1 < columns.size() && columns[last + 1] == columns[last] + 1) ++last;
    runs.push_back(first == last ? std::to_string(columns[first])
                                 : fmt::format("{}-{}", columns[first], columns[last]));
  }
  return fmt::format("{}", fmt::join(runs, ","));
}

}  // namespace gpubatch::io
