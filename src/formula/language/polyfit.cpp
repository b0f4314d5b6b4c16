// xarray's polyfit() and polyval().

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "formula/language/coordinates.hpp"
#include "formula/language/dates.hpp"
#include "formula/language/positions.hpp"
#include "formula/language/reductions.hpp"
#include "formula/language/sums.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::formula {
namespace {

constexpr int64_t highest_degree = 12;

/// As xarray takes them: dates count nanoseconds from 1970, and durations count nanoseconds.
Value as_abscissae(Builder& builder, const Expression& place, const Value& x) {
  Id node = builder.as_real(place, x);
  if (x.is_time() || io::duration_unit(x.attributes)) {
    const io::Axis times = times_now(builder, place, x);
    std::vector<Word> words;
    builder.at(place, [&] {
      for (const io::Instant instant : io::instants_of(times))
        words.push_back(as<Word>(instant == io::no_instant ? NAN : static_cast<double>(instant)));
    });
    node = builder.graph().table(std::move(words), x.lengths());
  }
  return builder.with(x, node, Value::Type::real, DType::float64);
}

/// Least squares by Forsythe's method: each cell gets the polynomials in `u` that are orthogonal
/// over its own points, so gaps cannot make the problem ill-conditioned, and nothing is solved.
/// It gives the coefficients of the powers of u + shift, from the constant up.
std::vector<Sums::Term> fit_polynomial(const Sums& sums, Sums::Term u, Sums::Term y, size_t degree,
                                       double shift, bool skips_nan, bool saves_last_pass) {
  using Term = Sums::Term;
  const Term zero = sums.number(0);
  const Term one = sums.number(1);
  const Term counts = y.is_number();
  const auto sum = [&](Term terms) { return sums.sum(terms.where(counts, 0)); };
  const auto project = [&](Term terms) { return skips_nan ? sum(y * terms) : sums.sum(y * terms); };

  struct Polynomial {
    Term values;
    std::vector<Term> coefficients;
    Term norm;  ///< Squared.
    Term projection;
  };
  Polynomial before{zero, std::vector(degree + 1, zero), one, zero};
  Polynomial p{one, before.coefficients, sum(one), project(one)};
  p.coefficients[0] = one;
  const Term is_determined = sums.number(static_cast<double>(degree)).with(Op::less, p.norm);
  std::vector<Term> fitted = before.coefficients;
  for (size_t k = 0;; ++k) {
    for (size_t j = 0; j <= k; ++j)
      fitted[j] = fitted[j] + p.projection / p.norm * p.coefficients[j];
    if (k == degree) break;
    const Term raised = u * p.values;
    const Term alpha = sum(raised * p.values) / p.norm;
    const Term beta = k == 0 ? zero : p.norm / before.norm;
    Polynomial next = p;
    next.values = (u - alpha) * p.values - beta * before.values;
    for (size_t j = 0; j <= k + 1; ++j) {
      const Term lower = (alpha + sums.number(shift)) * p.coefficients[j];
      next.coefficients[j] = (j == 0 ? zero : p.coefficients[j - 1]) - lower;
      next.coefficients[j] = next.coefficients[j] - beta * before.coefficients[j];
    }
    if (k + 1 == degree && saves_last_pass) {
      next.norm = sum(raised * raised);
      next.norm = next.norm - (alpha * alpha + beta) * p.norm;
      next.projection = project(raised);
      next.projection = next.projection - alpha * p.projection;
      next.projection = next.projection - beta * before.projection;
    } else {
      next.norm = sum(next.values * next.values);
      next.projection = project(next.values);
    }
    before = std::exchange(p, std::move(next));
  }
  for (Term& coefficient : fitted) coefficient = coefficient.where(is_determined, NAN);
  return fitted;
}

Value polyfit(const Call& call) {
  Builder& builder = call.builder;
  const Expression& place = call["dim"];
  Value y = builder.unmasked(call.expression, call.self);
  y.scalars.clear();
  const int64_t degree = call.integer("deg");
  if (degree < 0 || degree > highest_degree)
    call.refuse("deg", fmt::format("deg must be from 0 to {}", highest_degree));
  auto coordinate = coordinate_named(builder, y, call.text("dim"));
  if (coordinate) coordinate = without_padding(call.graph, *coordinate);
  if (coordinate && coordinate->axes.size() != 1)
    call.refuse("dim", "this must lie along one axis");
  const size_t axis =
      call.axis_named(place, coordinate ? coordinate->axes[0].labels->name : call.text("dim"), y);

  std::vector<double> x(y.axes[axis].length);
  std::iota(x.begin(), x.end(), 0.0);
  if (coordinate)
    std::ranges::transform(*builder.words_now(place, as_abscissae(builder, place, *coordinate)),
                           x.begin(), as<double, Word>);
  if (!std::ranges::all_of(x, [](double it) { return std::isfinite(it); }))
    call.refuse("dim", "a coordinate is missing or infinite");
  std::vector<double> distinct = x;
  std::ranges::sort(distinct);
  distinct.erase(std::ranges::unique(distinct).begin(), distinct.end());
  if (std::ssize(distinct) <= degree)
    call.refuse("deg", fmt::format("this needs {} different coordinates, and there are {}",
                                   degree + 1, distinct.size()));
  const double centre = std::midpoint(distinct.front(), distinct.back());
  const double scale = distinct.size() > 1 ? distinct.back() - centre : 1;
  std::vector<Word> scaled(x.size());
  std::ranges::transform(x, scaled.begin(),
                         [&](double it) { return as<Word>((it - centre) / scale); });

  std::vector<bool> axes(y.axes.size());
  axes[axis] = true;
  Lengths line(y.axes.size(), 1);
  line[axis] = x.size();
  // The last polynomial's sums follow from the one before, so a trend takes one pass. That cancels
  // digits where a cell has only close points, which a million times the closest spacing would
  // show.
  double closest = scale;
  for (size_t i = 1; i < distinct.size(); ++i)
    closest = std::min(closest, distinct[i] - distinct[i - 1]);
  const Sums sums(builder, call.expression, y, axes);
  const auto fitted = fit_polynomial(sums, sums.term(call.graph.table(std::move(scaled), line)),
                                     sums.term(y), static_cast<size_t>(degree), centre / scale,
                                     call.flag("skipna", true), scale <= 0x1p15 * closest);

  std::vector<Value> coefficients;
  io::Axis degrees{.length = fitted.size(), .name = "degree", .dtype = DType::int64};
  for (int64_t power = degree; power >= 0; --power) {
    const Sums::Term unit = sums.number(std::pow(scale, static_cast<double>(power)));
    coefficients.push_back(sums.result(fitted[static_cast<size_t>(power)] / unit, DType::float64));
    degrees.numbers.append(reinterpret_cast<const char*>(&power), sizeof(power));
  }
  Value all = builder.stacked(coefficients, 0, degrees);
  // As in xarray, only the axes' own coordinates stay.
  for (Dimension& kept : all.axes) {
    if (!kept.labels) continue;
    io::Axis own = *kept.labels;
    own.auxiliary.clear();
    own.grids.clear();
    kept = kept.relabelled(std::move(own));
  }
  all.name = "polyfit_coefficients";
  return Value::record({{all.name, all}});
}

Value polyval(const Call& call) {
  Builder& builder = call.builder;
  const Expression& place = call["coeffs"];
  const Value x =
      as_abscissae(builder, call["coord"], builder.unmasked(call["coord"], call.value("coord")));
  const Value all = builder.unmasked(place, call.value("coeffs"));
  const size_t axis = call.axis_named(place, call.text("degree_dim", "degree"), all);
  const io::Axis& degrees = *all.axes[axis].labels;
  if (degrees.numbers.empty() || is_float(degrees.dtype))
    call.refuse("coeffs", fmt::format("{} needs whole numbers for its coordinates", degrees.name));

  std::vector<Value> by_power;
  for (size_t i = 0; i < degrees.length; ++i) {
    if (degrees.number(i) < 0 || degrees.number(i) > highest_degree)
      call.refuse("coeffs", fmt::format("a degree must be from 0 to {}", highest_degree));
    const auto power = static_cast<size_t>(degrees.number(i));
    by_power.resize(std::max(by_power.size(), power + 1), builder.constant(0.0));
    by_power[power] = picked_one(builder, place, all, axis, i, true);
    by_power[power].attributes.clear();
  }
  // By Horner's rule.
  Value result = builder.constant(0.0);
  for (size_t power = by_power.size(); power-- > 0;)
    result = builder.operate(call.expression, "+", builder.operate(call.expression, "*", result, x),
                             by_power[power]);
  result.name.clear();
  return in_order_of(call, {x, all}, result);
}

const Function polyfit_method({"DataArray.polyfit"}, {"self", "dim", "deg", "skipna"}, 3, polyfit);
const Function polyval_function({"polyval", "xr.polyval"}, {"coord", "coeffs", "degree_dim"}, 2,
                                polyval);

}  // namespace
}  // namespace gpubatch::formula
