// xarray's groupby(), groupby_bins() and resample().

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <memory>
#include <numeric>
#include <utility>

#include "formula/language/group_keys.hpp"
#include "formula/language/reductions.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::formula {
namespace {

Dimension axis_of_groups(const io::Axis& labels) {
  return {labels.length, true, std::make_shared<const io::Axis>(labels), "the groups"};
}

/// Puts these axes last, in this order.
Value with_axes_last(const Call& call, const Value& x, const std::vector<size_t>& last) {
  std::vector<size_t> order;
  for (size_t axis = 0; axis < x.axes.size(); ++axis) {
    if (std::ranges::count(last, axis) == 0) order.push_back(axis);
  }
  order.insert(order.end(), last.begin(), last.end());
  return call.builder.transposed(call.expression, x, order);
}

/// Puts other axes, of as many elements, in the place of some neighbours.
Value with_axes_replaced(Graph& graph, Value x, Range old, const std::vector<Dimension>& axes) {
  x.axes = spliced(x.axes, old, axes);
  x.node = graph.reshape(x.node, x.lengths());
  return x;
}

/// The values at some positions of an axis, which loses its labels, and NaN for no_position.
Value spread_along(const Call& call, Value x, size_t axis, const Lengths& positions) {
  x.axes[axis] = {x.axes[axis].length};
  return picked_or_filled(call.builder, call.expression, x, axis, positions,
                          call.builder.constant(double{NAN}));
}

class GroupBy final : public Object {
 public:
  GroupBy(const Call& call, Value x, std::vector<GroupKeys> keys)
      : x_(std::move(x)),
        keys_(std::move(keys)),
        all_(combined_keys(call, keys_, x_)),
        is_resampling_(call.expression.text == "resample") {
    if (std::ranges::count(all_.groups, all_.labels.length) == std::ssize(all_.groups))
      call.builder.refuse(call.expression, "no value is in any group");
  }

  [[nodiscard]] std::string class_name() const override { return "GroupBy"; }

  [[nodiscard]] Value reduced(const Call& call) const {
    Reducing how = method_reducing(call, call.expression.text, x_);
    how.axes = call.has("dim") ? axes_given(call, x_) : std::vector<bool>(x_.axes.size());
    const auto named =
        std::ranges::count_if(all_.axes, [&](size_t axis) { return how.axes[axis]; });
    if (call.has("dim") && named < std::ssize(all_.axes)) {
      // Reducing other axes of each group is reducing those of the array.
      if (all_.axes.size() > 1 || std::ranges::count(all_.groups, all_.labels.length) > 0)
        call.refuse("dim", "dim must have the axes that are grouped");
      how.lists_last = true;
      return as_method_gives(call, how, reduce(call.builder, call.expression, x_, how));
    }
    if ((how.name == "first" || how.name == "last") && all_.axes.size() > 1 &&
        (keys_.size() > 1 || keys_[0].axes != all_.axes))
      call.builder.refuse(call.expression,
                          "this needs one key, with its axes in the order of the array's");
    return as_method_gives(call, how, reduced_by_group(call, how));
  }

  /// What resample() gives each bin from the times beside its label, and not from those in it.
  [[nodiscard]] Value upsampled(const Call& call) const {
    const std::string& name = call.expression.text;
    const size_t axis = all_.axes[0];
    const io::Axis& labels = keys_[0].labels;
    if (!is_resampling_ || x_.axes[axis].name() != labels.name)
      call.builder.refuse(call.expression, fmt::format("{} needs resample() along an axis", name));
    const std::vector<io::Instant> times = io::instants_of(*x_.axes[axis].labels);
    if (times[0] == io::no_instant ||
        std::ranges::adjacent_find(times, std::greater_equal()) != times.end())
      call.builder.refuse(call.expression, fmt::format("{} needs times that rise", name));
    Lengths positions;
    for (const io::Instant label : io::instants_of(labels)) {
      const auto next = static_cast<size_t>(std::ranges::lower_bound(times, label) - times.begin());
      const size_t after = next < times.size() ? next : no_position;
      const size_t before = next > 0 ? next - 1 : no_position;
      if (after != no_position && times[after] == label) {
        positions.push_back(after);
      } else if (name == "nearest") {
        const bool is_before =
            after == no_position ||
            (before != no_position && label - times[before] < times[after] - label);
        positions.push_back(is_before ? before : after);
      } else {
        positions.push_back(name == "ffill" ? before : name == "bfill" ? after : no_position);
      }
    }
    Value result = spread_along(call, x_, axis, positions);
    result.axes[axis] = axis_of_groups(labels);
    return result;
  }

  /// Gives each element what `other` has for its key. The axes of the keys take the place of
  /// theirs.
  [[nodiscard]] Value looked_up(const Call& call, const Expression& place,
                                const Value& other) const {
    if (keys_.size() > 1)
      call.builder.refuse(call.expression, "arithmetic needs groups by one key");
    const io::Axis& labels = keys_[0].labels;
    const size_t axis = call.axis_named(place, labels.name, other);
    Lengths of_groups;
    call.builder.at(place,
                    [&] { of_groups = positions_of_keys(labels, *other.axes[axis].labels); });
    if (std::ranges::min(of_groups) == no_position) {
      call.builder.refuse(
          place, fmt::format("its {} starts at {}, and has none of the keys, which start at {}",
                             labels.name, other.axes[axis].labels->shown(0), labels.shown(0)));
    }
    of_groups.push_back(no_position);
    Lengths positions;
    for (const Word group : all_.groups) positions.push_back(of_groups[group]);

    std::vector<Dimension> axes;
    for (const size_t own : all_.axes) axes.push_back(x_.axes[own]);
    for (size_t own = 0; own < other.axes.size(); ++own) {
      const auto& theirs = other.axes[own].labels;
      if (own != axis && theirs && std::ranges::count(axes, theirs->name, &Dimension::name) > 0)
        call.builder.refuse(place, fmt::format("this has both {} and {}, the axis that is grouped",
                                               labels.name, theirs->name));
    }
    return with_axes_replaced(call.graph, spread_along(call, other, axis, positions), {axis, 1},
                              axes);
  }

  /// The result has the array's axes first, and the keys as a coordinate.
  [[nodiscard]] Value operated(const Call& call, const Expression& place, bool is_left) const {
    Builder& builder = call.builder;
    const Value other = looked_up(call, place, builder.unmasked(place, builder.build(place)));
    const std::string& sign = call.expression.text;
    Value result = in_order_of(
        call, {x_, other},
        builder.operate(call.expression, sign, is_left ? x_ : other, is_left ? other : x_));
    const io::Axis& keys = keys_[0].labels;
    auto& labels = result.axes[all_.axes[0]].labels;
    if (all_.axes.size() > 1 || labels->name == keys.name ||
        io::find_named(labels->auxiliary, keys.name) != nullptr ||
        std::ranges::count(all_.groups, keys.length) > 0)
      return result;
    io::Axis with_keys = *labels;
    with_keys.auxiliary.push_back(keys.at({all_.groups.begin(), all_.groups.end()}));
    labels = std::make_shared<const io::Axis>(std::move(with_keys));
    return result;
  }

 private:
  /// Makes the grouped axes one, and gives its number.
  size_t flatten(const Call& call, Value& x, std::vector<bool>& reduced) const {
    const size_t count = all_.axes.size();
    size_t first = all_.axes[0];
    for (size_t i = count; i-- > 0;) reduced.erase(reduced.begin() + narrow<int>(all_.axes[i]));
    if (all_.axes.back() - first >= count) {
      x = with_axes_last(call, x, all_.axes);
      first = x.axes.size() - count;
    }
    reduced.insert(reduced.begin() + narrow<int>(first), true);
    x = with_axes_replaced(call.graph, x, {first, count}, {{all_.groups.size()}});
    return first;
  }

  [[nodiscard]] Value reduced_by_group(const Call& call, Reducing how) const {
    Value x = x_;
    const size_t grouped = flatten(call, x, how.axes);

    // Only the groups that have members are reduced, and the others are NaN.
    Lengths numbers(all_.labels.length + 1, no_position);
    for (const Word group : all_.groups) numbers[group] = 0;
    numbers.pop_back();
    size_t count = 0;
    for (size_t& number : numbers) {
      if (number != no_position) number = count++;
    }
    std::vector<Word> groups;
    for (const Word group : all_.groups)
      groups.push_back(group < numbers.size() ? numbers[group] : count);
    how.partition = {
        grouped, std::make_shared<const std::vector<Word>>(std::move(groups)), {count}};
    how.lists_last = true;
    Value result = reduce(call.builder, call.expression, x, how);
    const auto axis = static_cast<size_t>(
        std::count(how.axes.begin(), how.axes.begin() + narrow<int>(grouped), false));
    if (count < numbers.size()) result = spread_along(call, result, axis, numbers);

    std::vector<Dimension> axes;
    for (const GroupKeys& key : keys_) {
      const auto is_named_so = [&](const Dimension& it) { return it.name() == key.labels.name; };
      if (std::ranges::any_of(result.axes, is_named_so) || std::ranges::any_of(axes, is_named_so))
        call.builder.refuse(call.expression,
                            fmt::format("the result would have two axes called {}; rename() a key",
                                        key.labels.name));
      std::erase_if(result.scalars, [&](const io::Axis& it) { return it.name == key.labels.name; });
      axes.push_back(axis_of_groups(key.labels));
    }
    result = with_axes_replaced(call.graph, result, {axis, 1}, axes);
    if (keys_.size() == 1 && all_.axes.size() == 1) return result;
    std::vector<size_t> last(keys_.size());
    std::iota(last.begin(), last.end(), axis);
    if (keys_.size() == 1 && how.list) last.push_back(result.axes.size() - 1);
    return with_axes_last(call, result, last);
  }

  Value x_;
  std::vector<GroupKeys> keys_;
  GroupKeys all_;
  bool is_resampling_;
};

Value grouped(const Call& call) {
  const Value x = call.builder.unmasked(call.expression, call.self);
  const std::string& name = call.expression.text;
  std::vector<GroupKeys> keys;
  if (name == "resample") keys = {keys_by_period(call, x)};
  if (name == "groupby_bins") keys = {keys_by_bins(call, x)};
  if (name == "groupby") {
    for (const Expression* key : call.items("group")) keys.push_back(keys_by_value(call, *key, x));
  }
  if (keys.empty()) call.refuse("group", "give a key to group by");
  return {.object = std::make_shared<const GroupBy>(call, x, std::move(keys))};
}

Value reduce_groups(const Call& call) { return call.object<GroupBy>().reduced(call); }

Value upsample(const Call& call) { return call.object<GroupBy>().upsampled(call); }

Value operate_on_groups(const Call& call) {
  const std::vector<Expression>& operands = call.expression.parts;
  const bool is_left = call.builder.build_any(operands[0]).object != nullptr;
  return call.object<GroupBy>().operated(call, operands[is_left ? 1 : 0], is_left);
}

const Function groupby_method({"DataArray.groupby"}, {"self", "group"}, 2, grouped, true);
const Function groupby_bins_method({"DataArray.groupby_bins"},
                                   {"self", "group", "bins", "right", "labels", "*",
                                    "include_lowest"},
                                   3, grouped, true);
const Function resample_method({"DataArray.resample"},
                               {"self", "indexer", "*", "closed", "label", "origin", "offset",
                                "**"},
                               1, grouped, true);

const Function group_operator({"GroupBy.operator"}, {}, 0, operate_on_groups);
const Function upsampling_methods({"GroupBy.ffill", "GroupBy.bfill", "GroupBy.nearest",
                                   "GroupBy.asfreq"},
                                  {"self"}, 1, upsample, true);
const Function group_counts({"GroupBy.count", "GroupBy.any", "GroupBy.all"},
                            {"self", "dim", "*", "keep_attrs"}, 1, reduce_groups);
const Function group_means({"GroupBy.mean", "GroupBy.median"},
                           {"self", "dim", "*", "skipna", "keep_attrs"}, 1, reduce_groups);
const Function group_extremes({"GroupBy.min", "GroupBy.max"},
                              {"self", "dim", "*", "skipna", "keep_attrs"}, 1, reduce_groups, true);
const Function group_ends({"GroupBy.first", "GroupBy.last"}, {"self", "skipna", "keep_attrs"}, 1,
                          reduce_groups, true);
const Function group_totals({"GroupBy.sum", "GroupBy.prod"},
                            {"self", "dim", "*", "skipna", "min_count", "keep_attrs"}, 1,
                            reduce_groups);
const Function group_spreads({"GroupBy.std", "GroupBy.var"},
                             {"self", "dim", "*", "skipna", "ddof", "keep_attrs"}, 1,
                             reduce_groups);
const Function group_quantiles({"GroupBy.quantile"},
                               {"self", "q", "dim", "*", "method", "skipna", "keep_attrs"}, 2,
                               reduce_groups);

}  // namespace
}  // namespace gpubatch::formula
