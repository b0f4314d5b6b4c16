// differentiate() and integrate(), along a coordinate.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "formula/language/indexers.hpp"
#include "formula/language/reduce.hpp"
#include "formula/operators/blend.hpp"

namespace gpubatch::formula {
namespace {

/// In nanoseconds. xarray counts in those where it holds times as NumPy's, and else in seconds.
io::Instant unit_of_time(const Call& call, const LabelIndex& index) {
  static const std::map<std::string, io::Instant> units{
      {"W", 7 * io::one_day},  {"D", io::one_day},
      {"h", io::one_hour},     {"m", io::one_minute},
      {"s", io::one_second},   {"ms", io::millisecond},
      {"us", io::microsecond}, {"ns", 1}};
  if (call.has("datetime_unit"))
    return units.at(call.choice("datetime_unit", {"W", "D", "h", "m", "s", "ms", "us", "ns"}));
  // The resolution of times in memory varies with the version of pandas that made them.
  const std::string mark = io::attribute_of(index.labels().attributes, "dtype");
  if ((mark.starts_with("timedelta64") || mark.starts_with("datetime64")) &&
      !mark.ends_with("[ns]"))
    call.refuse("coord",
                "xarray would count in whatever resolution these times have; say which unit "
                "is meant, as in datetime_unit=\"h\"");
  const auto& scale = index.time_scale();
  const bool is_numpys =
      !scale ||
      ((scale->calendar == io::Calendar::standard || scale->calendar == io::Calendar::proleptic) &&
       std::ranges::all_of(index.keys(), [](auto key) { return std::abs(key) < 0x1p63L; }));
  return is_numpys ? 1 : io::one_second;
}

/// The steps between the labels of a coordinate.
struct Spacing {
  size_t axis;
  DType dtype;
  std::vector<double> steps{};

  Spacing(const Call& call, const Value& x) {
    const Coordinate coordinate = Coordinate::named(call, call["coord"], x, call.text("coord"));
    const LabelIndex& index = coordinate.index;
    const io::Axis& labels = index.labels();
    if (!labels.texts.empty())
      call.refuse("coord", "this needs numbers or dates, but " + index.description());
    const auto duration = io::duration_unit(labels.attributes);
    const bool is_duration =
        duration && (call.has("datetime_unit") ||
                     io::attribute_of(labels.attributes, "dtype").starts_with("timedelta64"));
    const bool is_time = is_duration || index.time_scale();
    const LabelIndex::Key own_unit = is_duration ? static_cast<LabelIndex::Key>(*duration) : 1;
    const LabelIndex::Key unit =
        is_time ? static_cast<LabelIndex::Key>(unit_of_time(call, index)) : 1;
    axis = coordinate.axis;
    dtype = is_time ? DType::float64 : labels.dtype;
    for (size_t i = 1; i < labels.length; ++i) {
      const auto step = (index.keys()[i] - index.keys()[i - 1]) * own_unit / unit;
      steps.push_back(dtype == DType::float32 ? static_cast<float>(step)
                                              : static_cast<double>(step));
    }
  }
};

/// Those of numpy.gradient. A tap that is not needed repeats another, so that it brings in no NaN.
Taps gradient_taps(const std::vector<double>& steps, bool has_curved_edges) {
  const bool is_even = std::ranges::count(steps, steps[0]) == std::ssize(steps);
  Taps taps{3};
  const auto add_line = [&](size_t from, size_t to, double width) {
    taps.add(from, -1 / width);
    taps.add(to, 1 / width);
    taps.add(to, 0);
  };
  for (size_t i = 0; i <= steps.size(); ++i) {
    const bool is_edge = i == 0 || i == steps.size();
    if (is_edge && !has_curved_edges) {
      const size_t from = i == 0 ? 0 : i - 1;
      add_line(from, from + 1, steps[from]);
    } else if (!is_edge && is_even) {
      add_line(i - 1, i + 1, 2 * steps[0]);
    } else {
      // The slope at `at` of the parabola through the points at -a, 0 and b.
      const size_t middle = std::clamp<size_t>(i, 1, steps.size() - 1);
      const double a = steps[middle - 1];
      const double b = steps[middle];
      const double at = i < middle ? -a : i > middle ? b : 0;
      taps.add(middle - 1, (2 * at - b) / (a * (a + b)));
      taps.add(middle, (b - a - 2 * at) / (a * b));
      taps.add(middle + 1, (2 * at + a) / (b * (a + b)));
    }
  }
  return taps;
}

Value differentiate(const Call& call) {
  const Value x = call.reals("self");
  const Spacing spacing(call, x);
  const int64_t order = call.integer("edge_order", 1);
  if (order != 1 && order != 2) call.refuse("edge_order", "edge_order is 1 or 2");
  if (std::ssize(spacing.steps) < order)
    call.refuse("coord", fmt::format("this needs at least {} values along the axis", order + 1));
  Value slope = call.builder.with(x,
                                  blend(call.graph, x.node, spacing.axis,
                                        gradient_taps(spacing.steps, order == 2), "differentiate"),
                                  Value::Type::real);
  slope.name = call.self.name;
  return slope;
}

/// By the trapezoidal rule, which is a weighted sum.
Value integrate(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.self);
  const Spacing spacing(call, x);
  std::vector<Word> weights;
  for (size_t i = 0; i <= spacing.steps.size(); ++i) {
    const double before = i == 0 ? 0 : spacing.steps[i - 1];
    weights.push_back(as<Word>((before + (i < spacing.steps.size() ? spacing.steps[i] : 0)) / 2));
  }
  Lengths shape(x.axes.size(), 1);
  shape[spacing.axis] = weights.size();
  const DType dtype = common_type(x.dtype, spacing.dtype);
  x = call.builder.with(x,
                        call.graph.apply(Op::multiply, call.builder.as_real(call.expression, x),
                                         call.graph.table(std::move(weights), shape)),
                        Value::Type::real, is_float(dtype) ? dtype : DType::float64);
  std::vector<bool> axes(x.axes.size());
  axes[spacing.axis] = true;
  Value sum =
      reduce(call.builder, call.expression, x, {.name = "sum", .axes = axes, .skips_nan = false});
  sum.name = call.self.name;
  return sum;
}

const Function differentiate_method({"DataArray.differentiate"},
                                    {"self", "coord", "edge_order", "datetime_unit"}, 2,
                                    differentiate);
const Function integrate_method({"DataArray.integrate"}, {"self", "coord", "datetime_unit"}, 2,
                                integrate);

}  // namespace
}  // namespace gpubatch::formula
