// xarray's rolling(), and the methods of what it gives.

#include "formula/operators/rolling.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "formula/language/call.hpp"
#include "formula/operators/cells.hpp"
#include "formula/operators/lanes.hpp"

namespace gpubatch::formula {
namespace {

struct RollingObject final : Object {
  Value array;
  std::vector<RollingWindow> windows;
  double min_periods = 1;

  [[nodiscard]] std::string class_name() const override { return "Rolling"; }

  /// What an argument gives for each window: an entry of its dict, or else itself. Null for none.
  [[nodiscard]] std::vector<const Expression*> for_each_axis(const Call& call,
                                                             const std::string& name) const {
    const auto entries = call.builder.entries_of(call[name]);
    if (entries) return by_axis(call, *entries);
    return {windows.size(), call.has(name) ? &call[name] : nullptr};
  }

  [[nodiscard]] std::vector<const Expression*> by_axis(
      const Call& call,
      const std::vector<std::pair<std::string, const Expression*>>& entries) const {
    std::vector<const Expression*> each(windows.size());
    for (const auto& [name, given] : entries) {
      const auto window =
          std::ranges::find(windows, call.axis_named(*given, name, array), &RollingWindow::axis);
      if (window == windows.end())
        call.builder.refuse(*given, fmt::format("no window rolls along '{}'", name));
      each[static_cast<size_t>(window - windows.begin())] = given;
    }
    return each;
  }
};

size_t count_from_one(const Call& call, const Expression& given, const std::string& what) {
  const int64_t count = call.builder.whole_constant(given);
  if (count < 1) call.builder.refuse(given, what + " must be 1 or more");
  return static_cast<size_t>(count);
}

Value rolling_object(const Call& call) {
  auto rolling = std::make_shared<RollingObject>();
  const Value& x = rolling->array = call.builder.unmasked(call.expression, call.self);
  if (x.type == Value::Type::text) call.refuse("self", "this needs numbers, and not text");
  for (const auto& [name, given] : call.keywords("dim")) {
    const size_t axis = call.axis_named(*given, name, x);
    const size_t length = count_from_one(call, *given, "a window's length");
    rolling->windows.push_back({axis, length - 1, 0});
    rolling->min_periods *= static_cast<double>(length);
  }
  if (rolling->windows.empty())
    call.refuse("dim", "give an axis and the length of its window, as in rolling(time=5)");
  if (call.has("min_periods"))
    rolling->min_periods =
        static_cast<double>(count_from_one(call, call["min_periods"], "min_periods"));
  const std::vector<const Expression*> centres = rolling->for_each_axis(call, "center");
  for (size_t i = 0; i < centres.size(); ++i) {
    if (centres[i] == nullptr || call.builder.whole_constant(*centres[i]) == 0) continue;
    RollingWindow& window = rolling->windows[i];
    window.after = window.before / 2;
    window.before -= window.after;
  }
  return {.object = std::move(rolling)};
}

Id reals_to_roll(const Call& call, const Value& x) {
  return with_dtype(call.graph, call.builder.as_real(call.expression, x),
                    x.is_single ? DType::float32 : DType::float64);
}

Id rolling_median(const Call& call, const RollingObject& rolling) {
  Graph& graph = call.graph;
  const Id values = reals_to_roll(call, rolling.array);
  Id windows = values;
  CellLayout layout{graph[values].shape, std::vector<bool>(rolling.array.axes.size())};
  for (RollingWindow window : rolling.windows) {
    window = window.within(layout.domain[window.axis]);
    windows = windows_of(graph, windows, window, 1, nan_word);
    layout.domain.push_back(window.length());
    layout.reduced.push_back(true);
  }
  if (!layout.can_be_held()) {
    call.refuse("self", fmt::format("the window of a median may have up to {} values",
                                    CellLayout::most_held));
  }
  const Id median =
      quantiles_of_cells(graph, std::move(layout), windows, {{0.5, true, rolling.array.is_single}},
                         true, std::nullopt, "rolling median");
  const Id count = rolling_statistic(graph, values, rolling.windows,
                                     {RollingStatistic::Kind::count, rolling.min_periods}, "");
  return graph.choose(graph.apply(Op::equal, count, count), median, graph.real(NAN));
}

Value reduced_windows(const Call& call) {
  using Kind = RollingStatistic::Kind;
  static const std::map<std::string, Kind> kinds{
      {"sum", Kind::sum}, {"mean", Kind::mean}, {"count", Kind::count},  {"prod", Kind::product},
      {"min", Kind::min}, {"max", Kind::max},   {"var", Kind::variance}, {"std", Kind::variance}};
  const auto& rolling = call.object<RollingObject>();
  const Value& x = rolling.array;
  const std::string& name = call.expression.text;
  if (!call.flag("skipna", true))
    call.refuse("skipna", "a window always passes over NaN; min_periods says how many it may lack");
  Id node = 0;
  if (elements_in(x.lengths()) == 0) {
    node = x.node;
  } else if (name == "median") {
    node = rolling_median(call, rolling);
  } else {
    node = rolling_statistic(call.graph, reals_to_roll(call, x), rolling.windows,
                             {kinds.at(name), rolling.min_periods, call.number("ddof")},
                             "rolling " + name);
  }
  if (name == "std") node = call.graph.apply(Op::square_root, node);

  Value result = call.builder.with(x, node, Value::Type::real,
                                   is_float(x.dtype) && name != "count" ? x.dtype : DType::float64);
  const bool picks = name == "min" || name == "max";
  const bool keeps_units = picks || name == "mean" || name == "median" ||
                           ((name == "sum" || name == "std") && !x.is_time());
  result.name = x.name;
  result.is_single = picks && x.is_single;
  if (keeps_units && call.flag("keep_attrs", true)) result.attributes = x.attributes;
  return result;
}

/// The array in a type that also holds what fills the windows beyond its ends, and that word.
std::pair<Value, Word> with_room_for_fill(const Call& call, Value x) {
  Builder& builder = call.builder;
  const double fill = call.number("fill_value", NAN);
  if (x.type != Value::Type::real && std::isnan(fill)) {
    Value reals = builder.with(x, builder.as_real(call.expression, x), Value::Type::real,
                               size_of(x.dtype) <= 2 ? DType::float32 : DType::float64);
    Builder::inherit(reals, x);
    reals.are_flags = x.type == Value::Type::truth;
    x = std::move(reals);
  }
  x.coordinates = nullptr;
  if (x.type == Value::Type::real) {
    const double held = x.dtype == DType::float32 ? nearest_single(fill) : fill;
    x.is_single &= std::isnan(held) || held == nearest_single(held);
    x.are_flags &= std::isnan(held) || held == 0 || held == 1;
    x.node = with_dtype(call.graph, x.node, x.kernel_dtype());
    return {x, as<Word>(held)};
  }
  const int64_t whole = call.integer("fill_value");
  x.is_single &= whole >= INT16_MIN && whole <= UINT16_MAX;
  x.node = with_dtype(call.graph, x.node, x.has_all_bits ? DType::uint64 : DType::int64);
  return {x, x.type == Value::Type::truth ? Word{whole != 0} : wrapping(whole)};
}

Value windows_as_axes(const Call& call) {
  Builder& builder = call.builder;
  const auto& rolling = call.object<RollingObject>();
  const std::vector<const Expression*> names = call.has("window_dim")
                                                   ? rolling.for_each_axis(call, "window_dim")
                                                   : rolling.by_axis(call, call.keywords());
  if (call.has("window_dim") && !call.keywords().empty()) {
    const auto [name, given] = call.keywords().front();
    builder.refuse(*given, fmt::format("construct takes window_dim, stride, fill_value and "
                                       "keep_attrs, and no '{}'",
                                       name));
  }
  const std::vector<const Expression*> strides = rolling.for_each_axis(call, "stride");
  auto [result, fill] = with_room_for_fill(call, rolling.array);
  for (size_t i = 0; i < names.size(); ++i) {
    const RollingWindow& window = rolling.windows[i];
    const Value name = names[i] == nullptr ? Value{} : builder.build(*names[i]);
    if (name.type != Value::Type::text || !name.axes.empty())
      call.refuse("window_dim", "give a name for the axis of each window, as in construct(\"w\")");
    const io::Axis labels{.length = window.length(), .name = name.texts->front()};
    if (std::ranges::any_of(result.axes, [&](const Dimension& axis) {
          return axis.labels && axis.labels->name == labels.name;
        }))
      builder.refuse(*names[i], fmt::format("there is an axis '{}' already", labels.name));

    const size_t stride = strides[i] == nullptr ? 1 : count_from_one(call, *strides[i], "stride");
    result.node = windows_of(call.graph, result.node, window, stride, fill);
    Dimension& rolled = result.axes[window.axis];
    if (stride > 1)
      rolled = rolled.sliced({0, 0, narrow<int64_t>(stride)}, ceil_div(rolled.length, stride));
    result.axes.push_back({labels.length, true, std::make_shared<const io::Axis>(labels)});
  }
  if (!call.flag("keep_attrs", true)) result.attributes.clear();
  return result;
}

const Function rolling_method({"DataArray.rolling"}, {"self", "dim", "min_periods", "center", "**"},
                              1, rolling_object, true);
const Function rolling_total_methods({"Rolling.sum", "Rolling.mean", "Rolling.count",
                                      "Rolling.prod", "Rolling.median"},
                                     {"self", "keep_attrs", "*", "skipna"}, 1, reduced_windows);
const Function rolling_extreme_methods({"Rolling.min", "Rolling.max"},
                                       {"self", "keep_attrs", "*", "skipna"}, 1, reduced_windows,
                                       true);
const Function rolling_spread_methods({"Rolling.std", "Rolling.var"},
                                      {"self", "keep_attrs", "*", "skipna", "ddof"}, 1,
                                      reduced_windows);
const Function construct_method({"Rolling.construct"},
                                {"self", "window_dim", "*", "stride", "fill_value", "keep_attrs",
                                 "**"},
                                1, windows_as_axes, true);

}  // namespace
}  // namespace gpubatch::formula
