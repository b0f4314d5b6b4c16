// The arguments of reductions, as NumPy's functions and as the methods of pandas and xarray.

#include "formula/language/reductions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <utility>

namespace gpubatch::formula {
namespace {

constexpr size_t most_quantiles = 128;

/// In the order of Quantile::Method.
const std::vector<std::string>& quantile_methods() {
  static const std::vector<std::string> names{"linear",
                                              "midpoint",
                                              "averaged_inverted_cdf",
                                              "interpolated_inverted_cdf",
                                              "hazen",
                                              "weibull",
                                              "median_unbiased",
                                              "normal_unbiased",
                                              "lower",
                                              "higher",
                                              "nearest",
                                              "inverted_cdf",
                                              "closest_observation"};
  return names;
}

/// Each with its parameters after the array.
const std::map<std::string, std::vector<std::string>>& reductions() {
  static const auto all = [] {
    std::map<std::string, std::vector<std::string>> table;
    for (const char* name : {"sum", "prod", "min", "max", "amin", "amax", "ptp", "argmin", "argmax",
                             "any", "all", "count_nonzero", "median"}) {
      table[name] = {"axis", "*"};
    }
    table["mean"] = {"axis", "*", "weights"};
    table["average"] = {"axis", "weights", "*"};
    table["var"] = table["std"] = {"axis", "*", "ddof"};
    table["quantile"] = table["percentile"] = {"q", "axis", "*", "method"};
    return table;
  }();
  return all;
}

void read_quantiles(const Call& call, Reducing& how) {
  const std::vector<std::string>& methods = quantile_methods();
  how.method = static_cast<Quantile::Method>(
      std::ranges::find(methods, call.choice("method", methods)) - methods.begin());
  const Value wanted = call.value("q");
  const Table list = call.graph.literal(wanted.node);
  if (wanted.axes.size() > 1 || !list || list->size() > most_quantiles ||
      wanted.type == Value::Type::text) {
    call.refuse("q", fmt::format("q must be a number, or a list of up to {} that are written out",
                                 most_quantiles));
  }
  const double whole = how.name == "percentile" ? 100 : 1;
  std::vector<double> given;
  for (const Word word : *list) {
    const double q = given.emplace_back(wanted.type == Value::Type::real
                                            ? as<double>(word)
                                            : static_cast<double>(as<int64_t>(word)));
    if (!(q >= 0 && q <= whole)) call.refuse("q", fmt::format("q must be from 0 to {}", whole));
    how.fractions.push_back(q / whole);
  }
  if (!wanted.axes.empty()) {
    how.list = {.length = given.size(), .name = how.name};
    how.list->set_numbers(given);
  }
  how.name = "quantile";
}

/// By their names or numbers. A flat mask leaves one axis, which stands for them all.
void read_axes(const Call& call, const std::string& parameter, const Value& x, Reducing& how) {
  how.has_axis_argument = call.has(parameter) && !call[parameter].is_constant("...");
  how.axes.assign(x.axes.size(), !how.has_axis_argument || x.mask_is_flat);
  if (!how.has_axis_argument) return;
  const auto count = static_cast<int64_t>(x.mask_is_flat ? 1 : x.axes.size());
  for (const Expression* item : call.items(parameter)) {
    const Value given = call.builder.build(*item);
    const int64_t axis = given.type == Value::Type::text && !x.mask_is_flat
                             ? narrow<int64_t>(call.axis_of(*item, x))
                             : call.builder.whole_constant(*item, given);
    if (axis < -count || axis >= count)
      call.builder.refuse(*item, fmt::format("the shape {} has no axis {}", x.shape_text(), axis));
    const auto own = how.axes.begin() + (axis + count) % count;
    if (*own && !x.mask_is_flat) call.builder.refuse(*item, "this axis is given twice");
    how.axes_rise &= std::find(own, how.axes.end(), true) == how.axes.end();
    *own = true;
  }
}

/// Whether a method's axes are given as only xarray takes them.
bool names_its_axes(const Call& call) {
  if (!call.has("axis") || call["axis"].is_constant("...")) return !call.has("by");
  const auto items = call.items("axis");
  return items.empty() || call.builder.build(*items[0]).type == Value::Type::text;
}

/// The coordinates at which the extremes lie.
Value labels_of_extremes(const Call& call) {
  const Value x = call.builder.unmasked(call.expression, call.self);
  if (!call.has("dim") && x.axes.size() != 1)
    call.refuse("dim", "give dim, the axis whose coordinates are wanted");
  const size_t axis = call.axis("dim", x);
  if (!x.axes[axis].labels || !x.axes[axis].labels->has_coordinates())
    call.refuse("dim", "this axis has no coordinates; argmax and argmin give positions");
  Value labels = call.builder.coordinates_of({.axes = {x.axes[axis]}}, 0);

  Reducing how = method_reducing(call, "arg" + call.expression.text.substr(3), x);
  how.axes.assign(x.axes.size(), false);
  how.axes[axis] = true;
  how.may_lack_place = true;
  const Value places = reduce(call.builder, call.expression, x, how);

  // The place -1, of no values, finds what stands before the coordinates.
  Graph& graph = call.graph;
  const bool may_lack = how.skips_nan && x.type == Value::Type::real;
  if (may_lack && labels.type == Value::Type::text)
    call.refuse("dim", "these coordinates are text, which has no NaN; give skipna=False");
  std::vector<Word> words{as<Word>(call.number("fill_value", NAN))};
  const Table coordinates = graph.literal(labels.node);
  const bool to_reals = may_lack && labels.type == Value::Type::whole;
  for (const Word word : *coordinates)
    words.push_back(to_reals ? as<Word>(static_cast<double>(as<int64_t>(word))) : word);
  const Id numbers = graph.reshape(graph.apply(Op::wrapping_subtract, places.node, graph.whole(-1)),
                                   {elements_in(places.lengths())});
  const Id taken = graph.take(graph.table(words, {words.size()}), numbers);
  Value result = call.builder.with(places, graph.reshape(taken, places.lengths()),
                                   to_reals ? Value::Type::real : labels.type,
                                   to_reals ? DType::float64 : labels.dtype);
  result.has_all_bits = labels.has_all_bits && !to_reals;
  result.texts = labels.texts;
  result.stamps = labels.stamps;
  result.name = labels.name;
  result.attributes = labels.attributes;
  result.scalars = x.scalars;
  return result;
}

Value count_of_values(const Call& call) {
  Reducing how = method_reducing(call, "count", call.self);
  how.axes = axes_given(call, call.self);
  return reduce(call.builder, call.expression, call.self, std::move(how));
}

const Function idxmax_method({"DataArray.idxmax", "DataArray.idxmin"},
                             {"self", "dim", "*", "skipna", "fill_value", "keep_attrs"}, 1,
                             labels_of_extremes);
const Function count_method({"DataArray.count"}, {"self", "dim", "*", "keep_attrs"}, 1,
                            count_of_values);

/// Whether np.NAME(x) calls the method of an array of xarray or pandas, which skips NaN.
bool is_left_to_method(const std::string& name) {
  static const std::set<std::string> names{"sum", "prod", "mean", "var",    "std",   "min",
                                           "max", "amin", "amax", "argmin", "argmax"};
  return names.contains(name);
}

}  // namespace

std::vector<bool> axes_given(const Call& call, const Value& x) {
  Reducing how;
  read_axes(call, "dim", x, how);
  return how.axes;
}

Reducing method_reducing(const Call& call, const std::string& name, const Value& x) {
  const bool is_pandas = x.library == Value::Library::pandas;
  const bool is_logical = name == "any" || name == "all";
  Reducing how{.name = name, .axes = {}};
  how.skips_nan = call.flag("skipna", is_pandas || (x.type == Value::Type::real && !is_logical));
  how.ddof = call.number("ddof", is_pandas ? 1 : 0);
  if (how.skips_nan) how.min_count = call.integer("min_count");
  if (call.has("q")) read_quantiles(call, how);
  return how;
}

Value as_method_gives(const Call& call, const Reducing& how, Value result) {
  if (!call.flag("keep_attrs", true)) result.attributes.clear();
  if (how.name != "quantile") return result;
  result.node = call.builder.as_real(call.expression, result);
  result.type = Value::Type::real;
  result.dtype = DType::float64;
  result.scalars.clear();  // As in xarray.
  if (!how.list)
    result.scalars.emplace_back(io::Axis{.length = 1, .name = "quantile"})
        .set_numbers(how.fractions);
  return result;
}

Value in_order_of(const Call& call, const std::vector<Value>& operands, const Value& result) {
  std::vector<std::string> names;
  for (const Value& operand : operands) {
    for (const Dimension& axis : operand.axes) names.push_back(axis.name());
  }
  std::vector<size_t> order(result.axes.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(
      order, {}, [&](size_t axis) { return std::ranges::find(names, result.axes[axis].name()); });
  return call.builder.transposed(call.expression, result, order);
}

std::vector<std::string> Builder::reduction_names() {
  std::vector<std::string> names;
  for (const auto& entry : reductions())
    names.insert(names.end(), {entry.first, "nan" + entry.first});
  return names;
}

std::optional<Value> Builder::reduction_call(const Expression& expression) {
  const bool says_nan = expression.text.starts_with("nan");
  const std::string name = expression.text.substr(says_nan ? 3 : 0);
  if (!reductions().contains(name)) return std::nullopt;
  const auto library =
      expression.is_method ? build(expression.parts[0]).library : Value::Library::numpy;
  const bool is_numpy = library == Value::Library::numpy;
  const bool is_xarray = library == Value::Library::xarray;

  std::vector<std::string> parameters = reductions().at(name);
  parameters.insert(parameters.begin(), "a");
  parameters.insert(parameters.end(), {"keepdims", "by"});
  if (!is_numpy && name != "any" && name != "all") parameters.emplace_back("skipna");
  if (!is_numpy && (name == "sum" || name == "prod")) parameters.emplace_back("min_count");
  if (is_xarray) parameters.insert(parameters.end(), {"dim", "keep_attrs"});
  const Call call(*this, expression, bind(expression, parameters, parameters[1] == "q" ? 2 : 1));
  if (call.has("dim") && call.has("axis")) call.refuse("dim", "give either dim or axis");

  const Value x = call.value("a");
  Reducing how = is_numpy ? Reducing{.name = name, .axes = {}, .ddof = call.number("ddof")}
                          : method_reducing(call, name, x);
  if (is_numpy && call.has("q")) read_quantiles(call, how);
  if (name == "average" || name == "amin" || name == "amax")
    how.name = name == "average" ? "mean" : name.substr(1);
  how.skips_nan |= says_nan || (expression.is_numpys && x.library != Value::Library::numpy &&
                                is_left_to_method(name));
  how.keeps_axes = call.flag("keepdims");
  read_axes(call, call.has("dim") ? "dim" : "axis", x, how);
  if (call.has("by")) how.by = &call["by"];
  if (call.has("weights")) how.weights = &call["weights"];

  const bool goes_by_names = is_xarray && names_its_axes(call);
  if (goes_by_names && name.starts_with("arg") && how.has_axis_argument &&
      call[call.has("dim") ? "dim" : "axis"].kind == Expression::Kind::list)
    refuse(expression, "for a list of axes xarray gives a dict; name one axis, as text");
  Value result = reduce(*this, expression, x, how);
  return goes_by_names || call.has("keep_attrs") ? as_method_gives(call, how, std::move(result))
                                                 : result;
}

}  // namespace gpubatch::formula
