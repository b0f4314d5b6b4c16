// xarray's methods that keep some positions of an array, or change their order.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>
#include <utility>

#include "formula/language/indexers.hpp"
#include "formula/language/shapes.hpp"

namespace gpubatch::formula {
namespace {

Pick pick_by_position(Builder& builder, const Expression& written, const Value& x, size_t axis) {
  if (const auto parts = slice_parts(builder, written)) {
    const auto [along, count] = slice_along(builder, written, *parts, x.axes[axis]);
    return {axis, run_of(narrow<size_t>(along.start), count, along.step)};
  }
  const Indexer indexer = Indexer::of(builder, written);
  return Pick::by(indexer, axis, indexer.positions_along(builder, written, x.axes[axis]));
}

io::Positions slice_by_labels(Builder& builder, const Expression& written, const SliceParts& parts,
                              const LabelIndex& index) {
  const auto bound = [&](size_t i) -> std::optional<io::Axis> {
    if (parts.at(i) == nullptr) return std::nullopt;
    return Indexer::of(builder, *parts.at(i)).items;
  };
  const int64_t step = parts[2] == nullptr ? 1 : builder.whole_constant(*parts[2]);
  if (step == 0) builder.refuse(written, "the step of a slice cannot be 0");
  const auto start = bound(step > 0 ? 0 : 1);
  const auto stop = bound(step > 0 ? 1 : 0);
  Range range;
  builder.at(written, [&] {
    range = index.between(start, stop);
    if (range.count > 0) return;
    const bool is_backwards = start && stop && index.between(stop, start).count > 0;
    throw InputError(fmt::format("the slice selects nothing: {}{}", index.description(),
                                 is_backwards ? "; give its ends in that order" : ""));
  });
  return run_of(step > 0 ? range.first : range.end() - 1,
                ceil_div(range.count, narrow<size_t>(std::abs(step))), step);
}

[[noreturn]] void refuse_label(const LabelIndex& index, const io::Axis& wanted, size_t i,
                               bool has_method) {
  const bool could_be_near = !has_method && index.labels().texts.empty();
  throw InputError(fmt::format("{} {}: {}{}",
                               has_method ? "no label is near enough to" : "there is no label",
                               label_text(wanted, i), index.description(),
                               could_be_near ? "; method=\"nearest\" takes the closest" : ""));
}

Pick pick_by_label(const Call& call, const Value& x, const std::string& name,
                   const Expression& written) {
  Builder& builder = call.builder;
  const Coordinate coordinate = Coordinate::named(call, written, x, name);
  const LabelIndex& index = coordinate.index;
  const size_t axis = coordinate.axis;
  const auto parts = slice_parts(builder, written);
  if ((parts || !index.labels().has_coordinates()) && (call.has("method") || call.has("tolerance")))
    builder.refuse(written,
                   "a method goes with single labels or lists, on an axis that has labels");
  if (!index.labels().has_coordinates()) return pick_by_position(builder, written, x, axis);
  if (parts) return {axis, slice_by_labels(builder, written, *parts, index)};

  Indexer indexer = Indexer::of(builder, written);
  if (indexer.is_mask() && !indexer.axes.empty() && index.labels().dtype != DType::boolean)
    return Pick::by(indexer, axis, indexer.positions_along(builder, written, x.axes[axis]));
  const LabelIndex::Search search = search_of(call, index);
  Lengths positions;
  builder.at(written, [&] {
    if (indexer.axes.empty() && !call.has("method")) {
      positions = index.find_all(indexer.items);
      if (positions.empty()) refuse_label(index, indexer.items, 0, false);
      if (positions.size() > 1 || index.is_span(indexer.items)) indexer.axes.emplace_back();
      return;
    }
    positions = index.find(indexer.items, search);
    const auto found =
        narrow<size_t>(std::ranges::find(positions, no_position) - positions.begin());
    if (found < positions.size()) refuse_label(index, indexer.items, found, call.has("method"));
  });
  return Pick::by(indexer, axis, positions);
}

Value select_by_label(const Call& call) {
  const Value x = call.builder.unmasked(call.expression, call.self);
  std::vector<Pick> picks;
  for (const auto& [name, written] : call.keywords("indexers"))
    picks.push_back(pick_by_label(call, x, name, *written));
  return selected(call.builder, call.expression, x, std::move(picks), call.flag("drop"));
}

Value select_by_position(const Call& call) {
  const bool must_exist = call.choice("missing_dims", {"raise", "ignore"}) == "raise";
  const Value x = call.builder.unmasked(call.expression, call.self);
  std::vector<Pick> picks;
  for (const auto& [name, written] : call.keywords("indexers")) {
    if (must_exist || std::ranges::count(x.axes, name, &Dimension::name) > 0)
      picks.push_back(
          pick_by_position(call.builder, *written, x, call.axis_named(*written, name, x)));
  }
  return selected(call.builder, call.expression, x, std::move(picks), call.flag("drop"));
}

Value kept_where(const Call& call, const Value& x, size_t axis, const std::vector<bool>& is_kept) {
  Lengths positions;
  for (size_t i = 0; i < is_kept.size(); ++i) {
    if (is_kept[i]) positions.push_back(i);
  }
  if (positions.empty()) {
    call.builder.refuse(call.expression, fmt::format("this drops all {} positions of {}",
                                                     is_kept.size(), x.axes[axis].name()));
  }
  return picked(call.builder, call.expression, x, axis, positions);
}

/// drop_sel() and drop_isel().
Value drop_positions(const Call& call) {
  const bool must_exist = call.choice("errors", {"raise", "ignore"}) == "raise";
  Value x = call.builder.unmasked(call.expression, call.self);
  for (const auto& entry : call.keywords("labels")) {
    const Expression& written = *entry.second;
    const size_t axis = call.axis_named(written, entry.first, x);
    std::vector<bool> is_kept(x.axes[axis].length, true);
    if (call.expression.text == "drop_isel") {
      for (const size_t at : listed(pick_by_position(call.builder, written, x, axis).positions))
        is_kept[at] = false;
    } else {
      const LabelIndex index = Coordinate::named(call, written, x, entry.first).index;
      const io::Axis labels = Indexer::of(call.builder, written).items;
      call.builder.at(written, [&] {
        const Lengths positions = index.find(labels, {});
        for (size_t i = 0; i < positions.size(); ++i) {
          if (positions[i] != no_position) is_kept[positions[i]] = false;
          if (positions[i] == no_position && must_exist) refuse_label(index, labels, i, false);
        }
      });
    }
    x = kept_where(call, x, axis, is_kept);
  }
  return x;
}

/// head(), tail() and thin().
Value first_last_or_every(const Call& call) {
  const std::string& method = call.expression.text;
  Value x = call.builder.unmasked(call.expression, call.self);
  std::map<size_t, int64_t> counts;
  if (call.keywords().empty() && !call.builder.entries_of(call["indexers"])) {
    for (size_t axis = 0; axis < x.axes.size(); ++axis)
      counts[axis] = call.integer("indexers", method == "thin" ? 0 : 5);
  } else {
    for (const auto& [name, written] : call.keywords("indexers"))
      counts[call.axis_named(*written, name, x)] = call.builder.whole_constant(*written);
  }
  for (const auto& [axis, given] : counts) {
    if (given < 1) call.refuse("indexers", method + " needs a number of at least 1");
    const size_t length = x.axes[axis].length;
    const size_t count = std::min(narrow<size_t>(given), length);
    const io::Positions positions(
        method == "thin" ? io::Positions::Run{0, ceil_div(length, count), given}
                         : io::Positions::Run{method == "head" ? 0 : length - count, count});
    x = picked(call.builder, call.expression, x, axis, positions);
  }
  return x;
}

Coordinate sort_key(const Call& call, const Expression& written, const Value& x) {
  const Indexer key = Indexer::of(call.builder, written);
  if (key.axes.empty() && !key.items.texts.empty())
    return Coordinate::named(call, written, x, key.items.texts[0]);
  if (key.axes.size() != 1)
    call.builder.refuse(written, "a key is a coordinate's name, or an array of one axis");
  const size_t axis = call.axis_named(written, key.axes[0].name(), x);
  require_same_axis(call.builder, written, x.axes[axis], key.axes[0]);
  return {axis, LabelIndex(key.items)};
}

Value sort_by(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.self);
  std::map<size_t, std::vector<std::vector<LabelIndex::Key>>> keys;
  for (const Expression* written : call.items("variables")) {
    const Coordinate key = sort_key(call, *written, x);
    keys[key.axis].push_back(key.index.keys());
  }
  for (const auto& [axis, own] : keys) {
    Lengths order(x.axes[axis].length);
    std::iota(order.begin(), order.end(), 0);
    for (const auto& key : std::views::reverse(own)) {
      std::ranges::stable_sort(order, [&](size_t a, size_t b) {
        return key[a] < key[b] || (std::isnan(key[b]) && !std::isnan(key[a]));
      });
    }
    if (!call.flag("ascending", true)) std::ranges::reverse(order);
    x = picked(call.builder, call.expression, x, axis, order);
  }
  return x;
}

Value drop_missing(const Call& call) {
  const Value x = call.builder.unmasked(call.expression, call.self);
  const size_t axis = call.axis("dim", x);
  const size_t length = x.axes[axis].length;
  const size_t others = elements_in(x.lengths()) / std::max<size_t>(length, 1);
  const bool needs_all = call.choice("how", {"any", "all"}) == "any";
  const int64_t least = call.integer("thresh", needs_all ? narrow<int64_t>(others) : 1);
  std::vector<Word> counts(length, others);
  if (x.type == Value::Type::real) {
    Id counted = call.graph.apply(Op::equal, x.node, x.node);
    std::vector<bool> reduced(x.axes.size(), true);
    reduced[axis] = false;
    if (others > 1) {
      counted = call.graph.fold(Accumulator::count, {counted, counted}, {x.lengths(), reduced},
                                "count the values that are not missing");
    }
    if (call.graph[counted].flows()) counted = call.graph.collect(counted);
    counts = *call.builder.words_now(call.expression, {counted});
  }
  std::vector<bool> is_kept;
  for (const Word count : counts) is_kept.push_back(narrow<int64_t>(count) >= least);
  return kept_where(call, x, axis, is_kept);
}

Value take_positions(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.value("a"));
  if (!call.has("axis")) x = flattened(call, x);
  const size_t axis = call.axis("axis", x);
  const Indexer indexer = Indexer::of(call.builder, call["indices"]);
  if (indexer.is_mask()) call.refuse("indices", "these are whole numbers; brackets take a mask");
  const Lengths positions = indexer.positions_along(call.builder, call["indices"], x.axes[axis]);
  if (indexer.axes.empty()) return picked_one(call.builder, call.expression, x, axis, positions[0]);
  return indexed_by_arrays(call.builder, call.expression, x, {Pick::by(indexer, axis, positions)},
                           false);
}

const Function sel_method({"DataArray.sel"},
                          {"self", "indexers", "method", "tolerance", "drop", "**"}, 1,
                          select_by_label, true);
const Function isel_method({"DataArray.isel"}, {"self", "indexers", "drop", "missing_dims", "**"},
                           1, select_by_position, true);
const Function drop_sel_method({"DataArray.drop_sel", "DataArray.drop_isel"},
                               {"self", "labels", "*", "errors", "**"}, 1, drop_positions, true);
const Function head_method({"DataArray.head", "DataArray.tail", "DataArray.thin"},
                           {"self", "indexers", "**"}, 1, first_last_or_every, true);
const Function sortby_method({"DataArray.sortby"}, {"self", "variables", "ascending"}, 2, sort_by,
                             true);
const Function dropna_method({"DataArray.dropna"}, {"self", "dim", "*", "how", "thresh"}, 2,
                             drop_missing, true);
const Function take_function({"take"}, {"a", "indices", "axis"}, 2, take_positions, true);

}  // namespace
}  // namespace gpubatch::formula
