#include "io/alignment.hpp"

#include "io/matching.hpp"
#include "io/read/picked_reader.hpp"

namespace gpubatch::io {
namespace {

Side columns_of(const Manifest& input) {
  return {input.name(), column_axes(input.labels, input.shape)};
}
Side rows_of(const Manifest& input) { return {input.name(), row_axes(input.labels, input.shape)}; }

/// One is stored as a column, and the other as a row.
bool meet_as_vectors(const Manifest& first, const Manifest& later) {
  return first.shape.rows() != later.shape.rows() && same_table(first.shape, later.shape);
}

/// Equal coordinates may show that "lat" is "latitude", but not that x is y in an array with both.
void require_same_row_axis(const Manifest& first, const Manifest& later) {
  if (first.labels.axes.empty() || later.labels.axes.empty()) return;
  const std::string& ours = first.labels.axes[0].name;
  const std::string& theirs = later.labels.axes[0].name;
  if (ours == theirs || ours.empty() || theirs.empty() || first.shape.rows() == 1) return;
  if (find_named(later.labels.axes, ours) != nullptr ||
      find_named(first.labels.axes, theirs) != nullptr)
    throw Disagreement(first.name(), "rows along " + ours, later.name(), "rows along " + theirs);
}

void require_in_order(const Side& wanted, const Side& given) {
  if (match_positions(wanted, given).empty()) return;
  throw Disagreement(wanted.name, "its labels in one order", given.name, "them in another");
}

void relabel(Manifest& input, const std::vector<Axis>& rows, const std::vector<Axis>& columns) {
  Labels& labels = input.labels;
  labels.axes = grid_labels(rows, columns).axes;
  labels.row_names = rows.size() == 1 ? rows[0].texts : std::vector<std::string>{};
  if (columns.size() == 1) labels.columns = columns[0].texts;
  std::vector<size_t> lengths;
  for (const Axis& axis : labels.axes) lengths.push_back(axis.length);
  input.shape = Shape(lengths);
}

void order_columns_as(const Side& wanted, Manifest& later) {
  const std::vector<size_t> order = match_positions(wanted, columns_of(later));
  if (order.empty()) return;
  later.column_order = runs_of(order);
  relabel(later, rows_of(later).axes, wanted.axes);
}

void attempt(decltype(align_rows)& align, const Manifest& first, Manifest& later) try {
  align(first, later);
} catch (const Disagreement&) {
  return;  // It is refused later, if those axes meet.
}

}  // namespace

void align_columns(const Manifest& first, Manifest& later) {
  if (first.shape.columns() == later.shape.columns() && !later.is_paired)
    order_columns_as(columns_of(first), later);
}

void align_rows(const Manifest& first, Manifest& later) {
  if (meet_as_vectors(first, later)) {
    return first.shape.rows() == 1 ? align_rows_with_columns(first, later)
                                   : order_columns_as(rows_of(first), later);
  }
  if (first.shape.rows() != later.shape.rows()) return;
  later.row_order = match_positions(rows_of(first), rows_of(later));
  if (!later.row_order.empty()) relabel(later, rows_of(first).axes, columns_of(later).axes);
}

void align_rows_with_columns(const Manifest& first, Manifest& later) {
  const Side wanted = columns_of(first);
  const size_t count = first.shape.columns();
  if (later.shape.rows() == 1 && later.shape.columns() == count)
    return order_columns_as(wanted, later);

  std::vector<Axis> axes = axes_of(later.labels, later.shape);
  auto rest = axes.begin();
  size_t rows = 1;
  while (rest != axes.end() && (rows < count || rest == axes.begin())) rows *= rest++->length;
  if (rows != count || (rest - axes.begin() > 1 && wanted.axes.size() < 2)) return;
  later.row_order = match_positions(wanted, {later.name(), {axes.begin(), rest}});
  if (later.row_order.empty() && later.shape.rows() == count) return;
  relabel(later, wanted.axes.size() == 1 ? wanted.axes : std::vector<Axis>{{count}},
          {rest, axes.end()});
}

void align_as_far_as_possible(const Manifest& first, Manifest& later) {
  attempt(align_columns, first, later);
  attempt(align_rows, first, later);
  if (later.shape.rows() != first.shape.rows() && later.shape.rows() == first.shape.columns())
    attempt(align_rows_with_columns, first, later);
}

void require_aligned_rows(const Manifest& first, const Manifest& later) {
  if (first.shape.rows() == later.shape.rows()) {
    require_same_row_axis(first, later);
    return require_in_order(rows_of(first), rows_of(later));
  }
  require_in_order({first.name(), axes_of(first.labels, first.shape)},
                   {later.name(), axes_of(later.labels, later.shape)});
}

void require_aligned_columns(const Manifest& first, const Manifest& later) {
  if (first.shape.columns() != later.shape.columns() || later.is_paired) return;
  require_same_points(columns_of(first), columns_of(later));
  require_same_scalars({first.name(), first.labels.scalars}, {later.name(), later.labels.scalars});
  require_in_order(columns_of(first), columns_of(later));
}

}  // namespace gpubatch::io
