#include "formula/operators/cells.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "core/hash.hpp"

namespace gpubatch::formula {
namespace {

bool is_in_result(const CellLayout& layout, size_t axis) {
  return !layout.reduced[axis] || (layout.grouping && layout.grouping->axis == axis);
}

/// The axis that a kernel walks along.
size_t main_axis(const CellLayout& layout) {
  if (layout.grouping) return layout.grouping->axis;
  return static_cast<size_t>(std::ranges::find(layout.reduced, true) - layout.reduced.begin());
}

/// The number of the groups' axis among those of the result.
size_t place_of_groups(const CellLayout& layout) {
  const auto first = layout.reduced.begin();
  return static_cast<size_t>(
      std::count(first, first + static_cast<std::ptrdiff_t>(layout.grouping->axis), false));
}

}  // namespace

Grouping::Grouping(size_t grouped_axis, Table group_starts)
    : axis(grouped_axis), starts(std::move(group_starts)) {}

Grouping::Grouping(size_t grouped_axis, std::span<const Word> groups, size_t count)
    : axis(grouped_axis) {
  std::vector<Word> next(count + 1);
  for (const Word group : groups) {
    if (group < count) ++next[group + 1];
  }
  std::partial_sum(next.begin(), next.end(), next.begin());
  starts = std::make_shared<const std::vector<Word>>(next);
  if (std::ranges::is_sorted(groups)) return;

  std::vector<Word> sorted(next.back());
  for (size_t position = 0; position < groups.size(); ++position) {
    if (groups[position] < count) sorted[next[groups[position]]++] = position;
  }
  order = std::make_shared<const std::vector<Word>>(std::move(sorted));
  // Boxes of a few neighbouring groups must not read the same rows again and again.
  for (const size_t together : {size_t{1}, size_t{2}}) {
    const Split boxes{{0, count}, together};
    size_t spanned = 0;
    for (size_t box = 0; box < boxes.parts(); ++box) spanned += span_of(boxes[box]).count;
    interleaves |= 2 * spanned > 3 * groups.size();
  }
}

Range Grouping::span_of(Range groups) const {
  const std::vector<Word>& start = *starts;
  if (!order) return {start[groups.first], start[groups.end()] - start[groups.first]};
  Word first = UINT64_MAX;
  Word last = 0;
  for (size_t group = groups.first; group < groups.end(); ++group) {
    first = std::min(first, (*order)[start[group]]);
    last = std::max(last, (*order)[start[group + 1] - 1]);
  }
  return {first, last - first + 1};
}

std::vector<Range> Grouping::runs_of(size_t group, size_t longest) const {
  std::vector<Range> runs;
  for (size_t place = (*starts)[group]; place < (*starts)[group + 1]; ++place) {
    if (runs.empty() || runs.back().end() != member(place) || runs.back().count == longest)
      runs.push_back({member(place), 0});
    ++runs.back().count;
  }
  return runs;
}

Lengths CellLayout::result_shape() const {
  Lengths shape;
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    if (is_in_result(*this, axis))
      shape.push_back(reduced[axis] ? grouping->count() : domain[axis]);
  }
  return shape.empty() ? Lengths{1} : shape;
}

size_t CellLayout::held() const {
  Lengths cell;
  for (size_t axis = 0; axis < domain.size(); ++axis)
    cell.push_back(reduced[axis] ? domain[axis] : 1);
  if (grouping && !grouping->interleaves) {
    size_t& longest = cell[grouping->axis] = 0;
    for (size_t group = 0; group < grouping->count(); ++group)
      longest = std::max(longest, grouping->span_of({group, 1}).count);
  }
  return elements_in(cell);
}

void CellLayout::gather(Graph& graph, std::vector<Id>& arguments) {
  if (!grouping || !grouping->interleaves) return;
  // A row is a read of its own, which has to be worth its call.
  const size_t axis = grouping->axis;
  if (elements_in(domain, axis + 1) < kib) return;
  std::vector<Id> gathered;
  for (const Id argument : arguments) {
    const auto own = gathered_at_inputs(graph, argument, axis, grouping->order);
    if (!own) return;
    gathered.push_back(*own);
  }
  arguments = std::move(gathered);
  domain[axis] = grouping->order->size();
  grouping = Grouping(axis, grouping->starts);
}

Id CellLayout::put_reduced_axes_last(Graph& graph, Id argument) {
  std::vector<Along> along(domain.size());
  CellLayout moved;
  for (const bool those_reduced : {false, true}) {
    for (size_t axis = 0; axis < domain.size(); ++axis) {
      if (reduced[axis] != those_reduced) continue;
      along[axis] = {moved.domain.size(), 0, 1};
      moved.domain.push_back(domain[axis]);
      moved.reduced.push_back(those_reduced);
    }
  }
  *this = std::move(moved);
  return graph.view(argument, domain, std::move(along));
}

void Offsets::prepend_axis(size_t length, size_t stride) {
  count *= length;
  if (length == 1) return;
  if (terms > 0 && lengths[terms - 1] * strides[terms - 1] == stride) {
    lengths[terms - 1] *= length;
    return;
  }
  lengths[terms] = length;
  strides[terms++] = stride;
}

TileCells cells_in_tile(const CellLayout& layout, const Box& tile) {
  const size_t main = main_axis(layout);
  TileCells cells;
  for (size_t axis = tile.size(), stride = 1; axis-- > 0; stride *= tile[axis].count) {
    if (axis == main) {
      cells.inner = cells.columns.count;
      cells.pitch = stride;
    } else {
      (layout.reduced[axis] ? cells.folded : cells.columns).prepend_axis(tile[axis].count, stride);
    }
  }
  cells.first_row = tile[main].first;
  cells.members = tile[main];
  return cells;
}

std::string CellLayout::parameters() const {
  Hasher groups;
  if (grouping) groups.add(std::as_bytes(std::span(*grouping->starts)));
  if (grouping && grouping->order) groups.add(std::as_bytes(std::span(*grouping->order)));
  return fmt::format("{} {} {} {}", domain, std::vector<int>(reduced.begin(), reduced.end()),
                     main_axis(*this), groups.value());
}

std::optional<Carried> CellOperator::carried(const Graph& /*graph*/, const Node& node, size_t axis,
                                             size_t /*length*/) const {
  if (node.shape.size() != layout_.result_shape().size()) return std::nullopt;
  for (size_t read = 0, own = 0; read < layout_.domain.size(); ++read) {
    if (is_in_result(layout_, read) && own++ == axis && !layout_.reduced[read])
      return Carried{Lengths(node.arguments.size(), read)};
  }
  return std::nullopt;
}

Lengths CellOperator::grain() const {
  Lengths grain(layout_.result_shape().size(), 1);
  if (layout_.grouping && layout_.grouping->interleaves)
    grain[place_of_groups(layout_)] = layout_.grouping->count();
  return grain;
}

Range CellOperator::groups_in(const Box& box) const { return box[place_of_groups(layout_)]; }

Box CellOperator::needs(size_t /*argument*/, const Box& box) const {
  Box needed = engine::whole_box(layout_.domain);
  for (size_t axis = 0, own = 0; axis < needed.size(); ++axis) {
    if (!is_in_result(layout_, axis)) continue;
    needed[axis] = layout_.reduced[axis] ? layout_.grouping->span_of(box[own]) : box[own];
    ++own;
  }
  return needed;
}

std::vector<Table> CellOperator::tables() const {
  if (!layout_.grouping) return {};
  if (!layout_.grouping->order) return {layout_.grouping->starts};
  return {layout_.grouping->starts, layout_.grouping->order};
}

TileCells CellOperator::cells_of(const Box& box, const TileWork* work) const {
  TileCells cells = cells_in_tile(layout_, CellOperator::needs(0, box));
  if (!layout_.grouping) return cells;

  const Range groups = groups_in(box);
  const std::vector<Word>& starts = *layout_.grouping->starts;
  cells.groups = groups.count;
  cells.members = {starts[groups.first], starts[groups.end()] - starts[groups.first]};
  if (work != nullptr) cells.starts = work->tables[0] + groups.first;
  if (work != nullptr && layout_.grouping->order) cells.order = work->tables[1];
  return cells;
}

}  // namespace gpubatch::formula
