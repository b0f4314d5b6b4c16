#include "io/output/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

namespace gpubatch::io {

TableLayout::TableLayout(const Writing& writing)
    : rows(writing.array.shape().rows()),
      columns(writing.array.shape().columns()),
      key_heading(writing.labels.rows) {
  const Labels& labels = writing.labels;
  const std::vector<Axis>& axes = labels.axes;
  // Fields that are one number each make one row.
  if (!writing.fields.list.empty() && writing.array.shape().axes().size() == 1) {
    std::swap(rows, columns);
    key_heading.clear();
    name_columns(axes.at(0).texts);
    return;
  }
  if (!key_heading.empty() && !axes.empty() && axes[0].texts.empty() && axes[0].length == rows &&
      labels.row_names.size() == rows && (rows == 0 || axes[0].has_coordinates()))
    numeric_keys = axes.data();
  // Fields that are grids take turns in the columns.
  if (const size_t fields = writing.fields.list.size(); fields > 0 && fields < columns) {
    std::vector<std::string> numbered;
    for (size_t i = 0; i < columns; ++i)
      numbered.push_back(fmt::format("{}_{}", axes.back().texts.at(i % fields), i / fields));
    name_columns(std::move(numbered));
    return;
  }
  const bool has_named_axis = axes.size() > 1 && axes.back().texts.size() == columns;
  name_columns(labels.columns.empty() && has_named_axis ? axes.back().texts : labels.columns);
}

void TableLayout::name_columns(std::vector<std::string> wanted) {
  names = std::move(wanted);
  std::vector<std::string*> headings;
  for (std::string& name : names) headings.push_back(&name);
  // The first to have a name keeps it, and "column" is only our word for the rows.
  if (!key_heading.empty())
    headings.insert(key_heading == "column" ? headings.end() : headings.begin(), &key_heading);
  std::set<std::string> taken;
  std::erase_if(headings, [&](const std::string* name) { return taken.insert(*name).second; });
  std::map<std::string, size_t> repeats;
  for (std::string* heading : headings) {
    const std::string stem = *heading;
    while (!taken.insert(*heading).second)
      *heading = fmt::format("{}_{}", stem, 2 + repeats[stem]++);
  }
}

}  // namespace gpubatch::io
