#include "formula/language/indexers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <set>
#include <utility>

#include "formula/language/coordinates.hpp"
#include "io/matching.hpp"
#include "io/read/cast.hpp"

namespace gpubatch::formula {
namespace {

constexpr size_t most_points = size_t{1} << 24;

Lengths lengths_of_axes(const std::vector<Dimension>& axes) {
  return Value{.axes = axes}.lengths();
}

void require_few_points(Builder& builder, const Expression& place,
                        const std::vector<Dimension>& axes) {
  double points = 1;
  for (const Dimension& axis : axes) points *= static_cast<double>(axis.length);
  if (points > most_points)
    builder.refuse(place, fmt::format("this picks more than {} points", most_points));
}

/// A pick's positions for each point of `shape`, among whose axes its own are at `places`.
Lengths spread_over(const Pick& pick, const Lengths& places, const Lengths& shape) {
  const Lengths own = listed(pick.positions);
  const Lengths lengths = lengths_of_axes(pick.axes);
  Lengths strides(shape.size());
  for (size_t i = 0; i < places.size(); ++i)
    strides[places[i]] = lengths[i] == 1 ? 0 : elements_in(lengths, i + 1);
  Lengths list(elements_in(shape));
  for (size_t point = 0; point < list.size(); ++point) {
    size_t at = 0;
    for (size_t axis = shape.size(), rest = point; axis-- > 0; rest /= shape[axis])
      at += rest % shape[axis] * strides[axis];
    list[point] = own[at];
  }
  return list;
}

/// The axes of the picks give way to `joint`, at the place of the first. `places` says where each
/// pick's own axes are among those.
Value picked_jointly(Builder& builder, const Expression& place, Value value,
                     const std::vector<Pick>& picks, const std::vector<Lengths>& places,
                     const std::vector<Dimension>& joint) {
  const Lengths shape = lengths_of_axes(joint);
  const size_t first = picks[0].axis;
  if (first == 0 || value.mask_is_flat) value = builder.unmasked(place, std::move(value));
  Lengths order(value.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_partition(order.begin() + narrow<std::ptrdiff_t>(first), order.end(),
                        [&](size_t it) { return std::ranges::count(picks, it, &Pick::axis) > 0; });
  value = builder.transposed(place, std::move(value), order);
  std::vector<Lengths> lists;
  for (size_t i = 0; i < picks.size(); ++i)
    lists.push_back(spread_over(picks[i], places[i], shape));
  Graph& graph = builder.graph();
  value.node = picked_points(graph, graph.typed(value.node, value.kernel_dtype()), first,
                             std::move(lists), shape);
  value.axes = spliced(value.axes, {first, picks.size()}, joint);
  value.coordinates = nullptr;
  return value;
}

/// Gives the axes at `places` a coordinate, in place of any that they have of that name.
void give_coordinate(std::vector<io::Axis>& axes, const Lengths& places, io::Axis coordinate) {
  if (!coordinate.has_coordinates() || coordinate.is_projection) return;
  for (io::Axis& axis : axes) io::drop_coordinate(axis, coordinate.name);
  io::Axis& first = axes[places[0]];
  if (places.size() == 1 && coordinate.name == first.name) {
    coordinate.auxiliary = std::move(first.auxiliary);
    coordinate.grids = std::move(first.grids);
    first = std::move(coordinate);
  } else if (io::find_named(axes, coordinate.name) == nullptr) {
    std::vector<io::Axis*> own;
    for (const size_t place : places) own.push_back(&axes[place]);
    coordinate.bounds.clear();
    io::add_coordinate(own, std::move(coordinate));
  }
}

/// The labels of `joint`, with the coordinates of what is picked as further ones.
std::vector<io::Axis> labels_of_points(const Value& value, const std::vector<Pick>& picks,
                                       const std::vector<Lengths>& places,
                                       const std::vector<Dimension>& joint) {
  std::vector<io::Axis> axes = labels_of_axes({.axes = joint});
  const std::vector<io::Axis> old = labels_of_axes(value);
  for (size_t i = 0; i < picks.size(); ++i) {
    const Pick& pick = picks[i];
    io::Axis own = pick.labels ? *pick.labels : old[pick.axis].at(listed(pick.positions));
    const std::vector<io::GridAxis> grids = std::exchange(own.grids, {});
    for (io::Axis& coordinate : std::exchange(own.auxiliary, {}))
      give_coordinate(axes, places[i], std::move(coordinate));
    give_coordinate(axes, places[i], std::move(own));
    if (picks.size() == 1 && axes.size() == 1 && axes[0].grids.empty()) axes[0].grids = grids;
  }
  Lengths all(joint.size());
  std::iota(all.begin(), all.end(), 0);
  for (const io::GridCoordinate& grid : io::grid_coordinates(old)) {
    Lengths cells(elements_in(lengths_of_axes(joint)));
    for (const size_t axis : grid.axes) {
      const auto pick = std::ranges::find(picks, axis, &Pick::axis);
      if (pick == picks.end() || pick->labels) cells.clear();
      if (cells.empty()) break;
      const Lengths list =
          spread_over(*pick, places[narrow<size_t>(pick - picks.begin())], lengths_of_axes(joint));
      for (size_t i = 0; i < cells.size(); ++i) cells[i] = cells[i] * old[axis].length + list[i];
    }
    if (!cells.empty()) give_coordinate(axes, all, grid.cells.at(cells));
  }
  return axes;
}

/// For picks whose axes have names, in the order of the axes that they pick from.
Value picked_by_names(Builder& builder, const Expression& place, const Value& value,
                      const std::vector<Pick>& picks) {
  std::vector<Dimension> joint;
  std::vector<Lengths> places;
  for (const Pick& pick : picks) {
    places.emplace_back();
    for (const Dimension& axis : pick.axes) {
      const size_t known = places.back().emplace_back(place_of_name(joint, axis.name()));
      if (known == joint.size()) joint.push_back(axis);
      require_same_axis(builder, place, joint[known], axis);
      if (!joint[known].labels->has_labels()) joint[known] = axis;
    }
  }
  require_few_points(builder, place, joint);
  for (size_t i = 0; io::Axis & labels : labels_of_points(value, picks, places, joint)) {
    Dimension& axis = joint[i++];
    axis = axis.relabelled(std::move(labels));
  }
  return picked_jointly(builder, place, value, picks, places, joint);
}

/// The picks that are joined to the last one by the names of their axes, which it takes out.
std::vector<Pick> take_joined(std::vector<Pick>& picks) {
  std::vector<Pick> joined;
  std::set<std::string> names;
  const auto is_joined = [&](const Pick& pick) {
    return std::ranges::any_of(pick.axes,
                               [&](const auto& it) { return names.contains(it.name()); });
  };
  for (auto next = std::prev(picks.end()); next != picks.end();
       next = std::ranges::find_if(picks, is_joined)) {
    for (const Dimension& axis : next->axes) names.insert(axis.name());
    joined.push_back(std::move(*next));
    picks.erase(next);
  }
  return joined;
}

}  // namespace

size_t place_of_name(const std::vector<Dimension>& axes, const std::string& name) {
  return narrow<size_t>(std::ranges::find(axes, name, &Dimension::name) - axes.begin());
}

bool has_coordinate(const Dimension& axis) { return axis.labels && axis.labels->has_coordinates(); }

Value fill_of(const Call& call, const std::string& name) {
  return call.has(name) ? call.value(name) : call.builder.constant(double{NAN});
}

void require_same_axis(Builder& builder, const Expression& place, const Dimension& a,
                       const Dimension& b) {
  if (a.length != b.length) {
    builder.refuse(place, fmt::format("the axis {} has the length {} here, and {} there", a.name(),
                                      a.length, b.length));
  }
  if (!a.labels || !b.labels || a.labels == b.labels || builder.context().ignores_labels) return;
  builder.at(place, [&] {
    if (!io::match_positions({"one side", {*a.labels}}, {"the other", {*b.labels}}).empty())
      throw InputError(fmt::format("the labels of {} are in two orders here", a.name()));
  });
}

Indexer Indexer::of(Builder& builder, const Expression& written) {
  const Value value = builder.build_any(written);
  if (value.written == nullptr || value.written->kind != Expression::Kind::list)
    return of(builder, written, value.is_array() ? value : builder.build(written));
  Indexer list{{.length = value.written->parts.size()}, {{value.written->parts.size()}}};
  for (const Expression& part : value.written->parts) {
    const Indexer item = of(builder, part);
    if (item.items.texts.empty() || !item.axes.empty())
      builder.refuse(part, "a list has either single numbers or texts");
    list.items.texts.push_back(item.items.texts[0]);
  }
  return list;
}

Indexer Indexer::of(Builder& builder, const Expression& place, const Value& value) {
  const Value kept = builder.unmasked(place, value);
  const Table words = builder.words_now(place, kept);
  Indexer indexer{{.length = words->size(), .name = kept.name, .attributes = kept.attributes},
                  kept.axes,
                  kept.scalars};
  std::erase_if(indexer.axes, std::mem_fn(&Dimension::is_padding));
  io::Axis& items = indexer.items;
  if (kept.type == Value::Type::text) {
    for (const Word word : *words) {
      if (word >= kept.texts->size()) builder.refuse(place, "one of these texts is missing");
      items.texts.push_back((*kept.texts)[word]);
    }
    return indexer;
  }
  const DType held = kept.type == Value::Type::real ? DType::float64
                     : kept.has_all_bits            ? DType::uint64
                                                    : DType::int64;
  items.dtype = kept.output_dtype();
  items.numbers.resize(items.length * size_of(items.dtype));
  if (io::cast({held, reinterpret_cast<const std::byte*>(words->data())}, items.length, items.dtype,
               reinterpret_cast<std::byte*>(items.numbers.data()), true))
    builder.refuse(place, fmt::format("some of these do not fit in {}", name_of(items.dtype)));
  return indexer;
}

Lengths Indexer::positions_along(Builder& builder, const Expression& place,
                                 const Dimension& axis) const {
  if (items.length == 0) builder.refuse(place, "this selects nothing");
  if (!items.texts.empty() || is_float(items.dtype))
    builder.refuse(place, "positions are whole numbers or conditions; sel goes by labels");
  if (is_mask()) {
    if (axes.size() != 1 || (axis.is_known && items.length != axis.length)) {
      builder.refuse(place, fmt::format("a mask of the shape {} does not fit an axis of length {}",
                                        Value{.axes = axes}.shape_text(), axis.length));
    }
    if (axis.is_known && !axes[0].name().empty()) require_same_axis(builder, place, axis, axes[0]);
  }
  Lengths positions;
  const auto length = static_cast<long double>(axis.length);
  for (size_t i = 0; i < items.length; ++i) {
    const long double at = items.number(i);
    if (is_mask() && at == 0) continue;
    if (!is_mask() && axis.is_known && (at < -length || at >= length)) {
      builder.refuse(
          place, fmt::format("{} is outside an axis of length {}", items.shown(i), axis.length));
    }
    positions.push_back(!axis.is_known ? 0
                        : is_mask()    ? i
                                       : static_cast<size_t>(at < 0 ? at + length : at));
  }
  if (positions.empty()) {
    builder.refuse(place,
                   "the mask keeps nothing" +
                       (has_coordinate(axis) ? "; " + LabelIndex(*axis.labels).description() : ""));
  }
  return positions;
}

std::optional<SliceParts> slice_parts(Builder& builder, const Expression& written) {
  using Kind = Expression::Kind;
  const Expression& slice = builder.resolved(written);
  if (slice.kind != Kind::slice &&
      (slice.kind != Kind::call || slice.is_method || slice.text != "slice"))
    return std::nullopt;
  if (slice.parts.empty() || slice.parts.size() > 3)
    builder.refuse(slice, "slice takes a stop, or a start, a stop and any step");
  SliceParts parts{};
  for (size_t i = slice.parts.size() == 1 ? 1 : 0; const Expression& part : slice.parts)
    parts.at(i++) = part.kind == Kind::absent || part.is_constant("None") ? nullptr : &part;
  return parts;
}

std::pair<Along, size_t> slice_along(Builder& builder, const Expression& place,
                                     const SliceParts& parts, const Dimension& axis) {
  const auto bound = [&](size_t number) -> std::optional<int64_t> {
    if (parts.at(number) == nullptr) return std::nullopt;
    return builder.whole_constant(*parts.at(number));
  };
  const auto length = static_cast<int64_t>(axis.length);
  const int64_t step = std::clamp(bound(2).value_or(1), -length - 1, length + 1);
  if (step == 0) builder.refuse(place, "the step of a slice cannot be 0");
  const int64_t lowest = step > 0 ? 0 : -1;
  const auto within = [&](std::optional<int64_t> position, bool is_at_the_top) {
    if (!position) return is_at_the_top ? length + lowest : lowest;
    return std::clamp(*position < 0 ? *position + length : *position, lowest, length + lowest);
  };
  const int64_t start = within(bound(0), step < 0);
  const int64_t count = (within(bound(1), step > 0) - start + step + (step > 0 ? -1 : 1)) / step;
  if (!axis.is_known || length == 0) return {{0, 0, 1}, axis.length};
  if (count <= 0)
    builder.refuse(place, fmt::format("the slice takes nothing of an axis of length {}", length));
  return {{0, start, count == 1 ? 1 : step}, static_cast<size_t>(count)};
}

Coordinate Coordinate::named(const Call& call, const Expression& place, const Value& value,
                             const std::string& name) {
  const io::Axis* labels = nullptr;
  size_t axis = 0;
  for (size_t i = 0; i < value.axes.size(); ++i) {
    const auto& own = value.axes[i].labels;
    const io::Axis* auxiliary = own ? io::find_named(own->auxiliary, name) : nullptr;
    if (auxiliary == nullptr) continue;
    if (auxiliary->is_projection)
      call.builder.refuse(place, fmt::format("{} has several axes; use where() with it", name));
    labels = auxiliary;
    axis = i;
  }
  if (labels == nullptr) {
    axis = call.axis_named(place, name, value);
    labels = value.axes[axis].labels.get();
  }
  std::optional<LabelIndex> index;
  call.builder.at(place, [&] { index.emplace(*labels); });
  return {axis, std::move(*index)};
}

LabelIndex::Search search_of(const Call& call, const LabelIndex& index) {
  using enum LabelIndex::Search::Method;
  LabelIndex::Search search;
  if (call.has("method")) {
    const std::string method =
        call.choice("method", {"nearest", "ffill", "pad", "bfill", "backfill"});
    search.method = method == "nearest" ? nearest : method.starts_with('b') ? after : before;
  }
  if (!call.has("tolerance")) return search;
  const Indexer tolerance = Indexer::of(call.builder, call["tolerance"]);
  if (search.method == exact || !tolerance.axes.empty())
    call.refuse("tolerance", "a tolerance is one value, and needs a method such as 'nearest'");
  call.builder.at(call["tolerance"],
                  [&] { search.tolerance = index.distance_of(tolerance.items); });
  return search;
}

Pick Pick::by(const Indexer& indexer, size_t axis, const Lengths& positions) {
  return {axis, positions_from(positions),
          indexer.is_mask() ? std::vector{Dimension{positions.size()}} : indexer.axes,
          indexer.scalars};
}

Value selected(Builder& builder, const Expression& place, Value value, std::vector<Pick> picks,
               bool drops_scalars) {
  std::ranges::sort(picks, std::greater(), &Pick::axis);
  if (std::ranges::adjacent_find(picks, {}, &Pick::axis) != picks.end())
    builder.refuse(place, "one axis is selected from twice");
  std::vector<Pick> named;
  std::vector<io::Axis> scalars;
  for (Pick& pick : picks) {
    scalars.insert(scalars.end(), pick.scalars.begin(), pick.scalars.end());
    if (std::ranges::count(pick.axes, "", &Dimension::name) == 0 && !pick.axes.empty()) {
      named.insert(named.begin(), std::move(pick));
      continue;
    }
    if (pick.axes.size() > 1) builder.refuse(place, "an indexer of several axes needs their names");
    value = picked(builder, place, std::move(value), pick.axis, pick.positions);
    if (pick.labels) value.axes[pick.axis].labels = std::make_shared<const io::Axis>(*pick.labels);
    if (!pick.axes.empty()) continue;
    value = picked_one(builder, place, value, pick.axis, 0, drops_scalars);
    for (Pick& later : named) --later.axis;
  }
  for (io::Axis& scalar : scalars) {
    if (!drops_scalars && io::find_named(value.scalars, scalar.name) == nullptr &&
        place_of_name(value.axes, scalar.name) == value.axes.size())
      value.scalars.push_back(std::move(scalar));
  }
  if (named.empty()) return value;

  // An axis that an indexer has too is walked along with it.
  std::vector<Dimension> result;
  std::set<std::string> of_indexers;
  for (const Pick& pick : named) {
    for (const Dimension& axis : pick.axes) of_indexers.insert(axis.name());
  }
  for (size_t axis = 0; axis < value.axes.size(); ++axis) {
    const Dimension& own = value.axes[axis];
    if (own.name().empty()) builder.refuse(place, "this needs a name for every axis");
    const auto pick = std::ranges::find(named, axis, &Pick::axis);
    for (const Dimension& it : pick == named.end() ? std::vector{own} : pick->axes) {
      if (place_of_name(result, it.name()) == result.size()) result.push_back(it);
    }
    if (pick == named.end() && of_indexers.contains(own.name()))
      named.push_back({axis, io::Positions::all(own.length), {own}});
  }
  while (!named.empty()) {
    std::vector<Pick> joined = take_joined(named);
    std::ranges::sort(joined, {}, &Pick::axis);
    const size_t rank = value.axes.size();
    value = picked_by_names(builder, place, value, joined);
    const size_t added = value.axes.size() + joined.size() - rank;
    for (Pick& pick : named) {
      const auto before = narrow<size_t>(
          std::ranges::count_if(joined, [&](const Pick& it) { return it.axis < pick.axis; }));
      if (before > 0) pick.axis = pick.axis + added - before;
    }
  }
  Lengths order;
  for (const Dimension& axis : result) order.push_back(place_of_name(value.axes, axis.name()));
  return builder.transposed(place, std::move(value), order);
}

Value indexed_by_arrays(Builder& builder, const Expression& place, Value value,
                        const std::vector<Pick>& picks, bool come_first) {
  const size_t first = picks[0].axis;
  size_t rank = 0;
  for (const Pick& pick : picks) rank = std::max(rank, pick.axes.size());
  if (picks.size() == 1 && rank == 1) {
    value = picked(builder, place, std::move(value), first, picks[0].positions);
  } else {
    std::vector<Dimension> joint(rank);
    std::vector<Lengths> places;
    for (const Pick& pick : picks) {
      places.emplace_back();
      for (size_t axis = rank - pick.axes.size(); const Dimension& own : pick.axes) {
        size_t& length = joint[places.back().emplace_back(axis++)].length;
        if (length != 1 && own.length != 1 && length != own.length)
          builder.refuse(place, "the shapes of these indices do not broadcast");
        length = std::max(length, own.length);
      }
    }
    require_few_points(builder, place, joint);
    value = picked_jointly(builder, place, std::move(value), picks, places, joint);
  }
  Lengths order(value.axes.size());
  std::iota(order.begin(), order.end(), 0);
  const auto middle = order.begin() + narrow<std::ptrdiff_t>(first);
  if (come_first) std::rotate(order.begin(), middle, middle + narrow<std::ptrdiff_t>(rank));
  return builder.transposed(place, std::move(value), order);
}

}  // namespace gpubatch::formula
