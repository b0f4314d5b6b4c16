// Values between those of an array: interp() and interp_like().

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "formula/language/indexers.hpp"
#include "formula/operators/blend.hpp"

namespace gpubatch::formula {
namespace {

/// The new labels of one axis, and where each lies between the old ones.
struct Targets {
  std::string name;
  const Expression* place;
  Indexer indexer;
  Lengths lower{};
  Lengths upper{};
  std::vector<double> shares{};  ///< Of the upper one. NaN outside the axis.
};

bool is_extrapolated(const Call& call) {
  if (!call.has("kwargs")) return false;
  const auto entries = call.builder.entries_of(call["kwargs"]);
  if (!entries || entries->size() != 1 || entries->front().first != "fill_value" ||
      entries->front().second->text != "extrapolate")
    call.refuse("kwargs", R"(kwargs can only be {"fill_value": "extrapolate"})");
  return true;
}

/// A label that is there already lies in the interval below it, as in SciPy's interp1d, or in that
/// above, as in its interpn. That decides which neighbour's NaN it gets.
void place_targets(const Call& call, const Value& x, Targets& targets, bool takes_interval_above) {
  const LabelIndex index = Coordinate::named(call, *targets.place, x, targets.name).index;
  const bool is_nearest = call.choice("method", {"linear", "nearest"}) == "nearest";
  const bool extrapolates = is_extrapolated(call);
  const Lengths& order = index.order();
  std::vector<LabelIndex::Key> wanted;
  call.builder.at(*targets.place, [&] {
    if (!index.labels().texts.empty() || order.size() < 2)
      throw InputError("interp needs at least two numbers or dates, but " + index.description());
    if (targets.indexer.items.length == 0) throw InputError("this selects nothing");
    index.require_unique();
    wanted = index.keys_of(targets.indexer.items, false);
    targets.indexer.items = index.as_coordinate(targets.indexer.items);
  });
  const auto key_at = [&](size_t position) { return index.keys()[position]; };
  for (const LabelIndex::Key key : wanted) {
    const auto next =
        std::clamp(takes_interval_above ? std::ranges::upper_bound(order, key, {}, key_at)
                                        : std::ranges::lower_bound(order, key, {}, key_at),
                   order.begin() + 1, order.end() - 1);
    size_t lower = *std::prev(next);
    size_t upper = *next;
    auto share = static_cast<double>((key - key_at(lower)) / (key_at(upper) - key_at(lower)));
    if (!extrapolates && (key < key_at(lower) || key > key_at(upper))) share = NAN;
    // One vector of float64 goes to numpy.interp, which gives such a label's own value.
    const bool is_exact = x.axes.size() == 1 && x.dtype != DType::float32 && !extrapolates &&
                          (share == 0 || share == 1);
    if (!std::isnan(share) && (is_nearest || is_exact)) {
      lower = upper = share > 0.5 ? upper : lower;
      share = 0;
    }
    targets.lower.push_back(lower);
    targets.upper.push_back(upper);
    targets.shares.push_back(share);
  }
}

/// With the auxiliary coordinates that are numbers interpolated too.
io::Axis labels_of_targets(const Targets& targets, const io::Axis& old) {
  io::Axis labels = targets.indexer.items;
  labels.omitted = old.omitted;
  for (const io::GridAxis& grid : old.grids) labels.omitted.push_back(grid.name);
  for (const io::Axis& coordinate : old.auxiliary) {
    if (coordinate.is_projection || coordinate.numbers.empty()) {
      labels.omitted.push_back(coordinate.name);
      continue;
    }
    std::vector<double> numbers;
    for (size_t i = 0; i < labels.length; ++i) {
      const auto low = static_cast<double>(coordinate.number(targets.lower[i]));
      const auto high = static_cast<double>(coordinate.number(targets.upper[i]));
      numbers.push_back(low + (high - low) * targets.shares[i]);
    }
    labels.auxiliary.push_back(
        {.length = labels.length, .name = coordinate.name, .attributes = coordinate.attributes});
    labels.auxiliary.back().set_numbers(numbers);
  }
  return labels;
}

/// Reads the positions that it needs once, in their order, wherever the targets are.
Id blended_at(Graph& graph, Id source, size_t axis, const Targets& targets) {
  Lengths order(targets.lower.size());
  std::iota(order.begin(), order.end(), 0);
  if (!std::ranges::is_sorted(targets.lower, std::greater()))
    std::ranges::stable_sort(order, {}, [&](size_t i) { return targets.lower[i]; });
  Taps taps{2};
  Lengths places(order.size());
  for (size_t place = 0; place < order.size(); ++place) {
    const size_t i = order[place];
    taps.add(targets.lower[i], 1 - targets.shares[i]);
    taps.add(targets.upper[i], targets.shares[i]);
    places[i] = place;
  }
  Lengths among = taps.positions;
  const Lengths needed = take_distinct(among);
  if (2 * needed.size() <= graph[source].shape[axis]) {
    if (const auto part = picked_as_read(graph, source, axis, positions_from(needed))) {
      source = *part;
      taps.positions = std::move(among);
    }
  }
  return picked(graph, blend(graph, source, axis, taps, "interpolate"), axis,
                positions_from(places));
}

Value interpolated_along(const Call& call, Value x, const Targets& targets) {
  const size_t axis = call.axis_named(*targets.place, targets.name, x);
  const size_t count = targets.lower.size();
  io::Axis labels = labels_of_targets(targets, *x.axes[axis].labels);
  if (targets.lower == targets.upper) {
    Lengths positions = targets.lower;
    for (size_t i = 0; i < count; ++i) {
      if (std::isnan(targets.shares[i])) positions[i] = no_position;
    }
    x = picked_or_filled(call.builder, *targets.place, x, axis, positions, fill_of(call, ""));
  } else {
    x.node = blended_at(call.graph, call.graph.typed(x.node, x.kernel_dtype()), axis, targets);
    x.is_single = false;
  }
  x.axes[axis] = {count, true, std::make_shared<const io::Axis>(std::move(labels)),
                  x.axes[axis].input};
  return selected(
      call.builder, *targets.place, x,
      {{axis, io::Positions::all(count), targets.indexer.axes, targets.indexer.scalars}});
}

/// The weights of one side of some targets, in a shape that broadcasts to the result.
Id weights_of_side(Graph& graph, const Targets& targets, bool is_upper, const Value& result) {
  std::vector<Word> words;
  for (const double share : targets.shares) words.push_back(as<Word>(is_upper ? share : 1 - share));
  Lengths own;
  Lengths shape(result.axes.size(), 1);
  std::vector<Along> along;
  for (const Dimension& axis : targets.indexer.axes) {
    const std::string name = axis.name().empty() ? targets.name : axis.name();
    along.push_back({place_of_name(result.axes, name), 0, 1});
    own.push_back(shape.at(along.back().axis) = axis.length);
  }
  return graph.view(graph.table(std::move(words), own), shape, along);
}

/// Sums the corners of each point's cell.
Value interpolated_at_points(const Call& call, const Value& x, const std::vector<Targets>& all) {
  Graph& graph = call.graph;
  Value sum;
  for (size_t corner = 0; corner < size_t{1} << all.size(); ++corner) {
    const auto is_upper = [&](size_t i) { return (corner >> i & 1U) != 0; };
    std::vector<Pick> picks;
    for (const Targets& targets : all) {
      const size_t axis = call.axis_named(*targets.place, targets.name, x);
      picks.push_back(
          Pick::by(targets.indexer, axis, is_upper(picks.size()) ? targets.upper : targets.lower));
      picks.back().labels = labels_of_targets(targets, *x.axes[axis].labels);
    }
    Value term = selected(call.builder, call.expression, x, std::move(picks));
    for (size_t i = 0; i < all.size(); ++i)
      term.node =
          graph.apply(Op::multiply, term.node, weights_of_side(graph, all[i], is_upper(i), term));
    if (corner > 0) term.node = graph.apply(Op::add, sum.node, term.node);
    sum = std::move(term);
  }
  sum.is_single = false;
  return sum;
}

Value interpolated(const Call& call, std::vector<Targets> all) {
  Value x = call.builder.unmasked(call.expression, call.self);
  x.node = call.builder.as_real(call.expression, x);
  x.type = Value::Type::real;
  x.has_all_bits = x.are_flags = false;
  x.coordinates = nullptr;
  // Targets go point by point if one of their axes is also another's, or one of the array's.
  std::vector<std::string> names;
  for (const Dimension& axis : x.axes) {
    if (std::ranges::count(all, axis.name(), &Targets::name) == 0) names.push_back(axis.name());
  }
  const auto name_for = [](const Targets& targets, const Dimension& axis) {
    return axis.name().empty() ? targets.name : axis.name();
  };
  for (const Targets& targets : all) {
    for (const Dimension& axis : targets.indexer.axes) names.push_back(name_for(targets, axis));
  }
  std::vector<Targets> pointwise;
  for (Targets& targets : all) {
    const bool is_pointwise = std::ranges::any_of(targets.indexer.axes, [&](const Dimension& axis) {
      return std::ranges::count(names, name_for(targets, axis)) > 1;
    });
    place_targets(call, x, targets, is_pointwise);
    if (is_pointwise) {
      pointwise.push_back(std::move(targets));
    } else {
      x = interpolated_along(call, x, targets);
    }
  }
  if (!pointwise.empty()) x = interpolated_at_points(call, x, pointwise);
  if (!is_float(x.dtype) || call.text("method", "linear") == "linear") x.dtype = DType::float64;
  return x;
}

Value interp(const Call& call) {
  std::vector<Targets> all;
  for (const auto& [name, written] : call.keywords("coords"))
    all.push_back({name, written, Indexer::of(call.builder, *written)});
  return interpolated(call, std::move(all));
}

Value interp_like(const Call& call) {
  const Value other = call.builder.unmasked(call["other"], call.value("other"));
  std::vector<Targets> all;
  for (const Dimension& axis : call.self.axes) {
    const size_t found = place_of_name(other.axes, axis.name());
    if (found == other.axes.size() || !has_coordinate(other.axes[found])) continue;
    io::Axis labels = *other.axes[found].labels;
    labels.auxiliary.clear();
    labels.grids.clear();
    all.push_back({labels.name, &call["other"], {labels, {{labels.length}}}});
  }
  return interpolated(call, std::move(all));
}

const Function interp_method({"DataArray.interp"},
                             {"self", "coords", "method", "assume_sorted", "kwargs", "**"}, 1,
                             interp);
const Function interp_like_method({"DataArray.interp_like"},
                                  {"self", "other", "method", "assume_sorted", "kwargs"}, 2,
                                  interp_like);

}  // namespace
}  // namespace gpubatch::formula
