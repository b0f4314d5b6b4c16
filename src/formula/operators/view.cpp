#include "formula/operators/view.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formula/lowering.hpp"
#include "formula/operators/transpose.hpp"

namespace gpubatch::formula {

std::string View::parameters() const {
  std::string text;
  for (const Along& axis : along)
    text += fmt::format("{} {} {};", axis.axis, axis.start, axis.step);
  return text;
}

void View::work_out(const Graph& graph, Node& node) const {
  const Node& viewed = graph[node.arguments[0]];
  if (!viewed.flows() || along.empty()) return;
  const auto step = static_cast<size_t>(std::abs(along[0].step));
  node.skips_rows |= viewed.reads_inputs && step > 1;
  // Rows that are close together are read with those between them.
  if (along[0].axis == 0) {
    const size_t spanned = step <= 16 * kib / viewed.width ? std::max<size_t>(step, 1) : 1;
    node.width = std::max(node.width, viewed.width * spanned);
    return;
  }
  for (size_t axis = 1; axis < along.size(); ++axis) {
    const size_t pitch =
        elements_in(viewed.shape, axis + 1) * static_cast<size_t>(std::abs(along[axis].step));
    if (along[axis].axis == 0 && pitch <= 16 * kib) node.width = std::max(node.width, pitch);
  }
}

bool View::goes_by_row(const Graph& graph, const Node& node, size_t rows) const {
  const Lengths& viewed = graph[node.arguments[0]].shape;
  if (viewed.empty() || viewed[0] != rows) return false;
  return along[0].axis == Along::nowhere || along[0].step != 1 || node.shape[along[0].axis] != rows;
}

size_t View::lower(const Use& use) const {
  Map inner;
  for (const Along& axis : along) {
    const Along outer = axis.axis == Along::nowhere ? Along{} : use.map[axis.axis];
    inner.push_back({outer.axis, axis.start + axis.step * outer.start, axis.step * outer.step});
  }
  return use.lowering.value_of(use.draft, use.node.arguments[0], inner);
}

Id Graph::view(Id source, Lengths shape, std::vector<Along> along) {
  if (const auto moved = view_with_transposition(*this, source, shape, along)) return *moved;
  const Node& viewed = nodes_[source];
  if (viewed.has_row_work && !viewed.is_total && along[0].axis != 0) {
    // Work within rows is done beforehand, for just the rows that are seen.
    Lengths seen = viewed.shape;
    std::vector<Along> rows;
    for (size_t axis = 0; axis < seen.size(); ++axis) rows.push_back({axis, 0, 1});
    seen[0] = along[0].axis == Along::nowhere ? 1 : shape[along[0].axis];
    rows[0] = {0, std::exchange(along[0].start, 0), std::exchange(along[0].step, 1)};
    source = collect(view(source, seen, rows));
  }
  return add({std::make_shared<View>(std::move(along)), std::move(shape), {source}, viewed.dtype});
}

}  // namespace gpubatch::formula
