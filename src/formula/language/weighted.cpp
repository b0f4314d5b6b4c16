// Sums of products over named axes: xarray's weighted(), corr(), cov() and dot().

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "formula/language/coordinates.hpp"
#include "formula/language/reductions.hpp"
#include "formula/language/sums.hpp"

namespace gpubatch::formula {
namespace {

DType real_type_for(DType dtype) { return is_float(dtype) ? dtype : DType::float64; }

Value checked_weights(const Call& call) {
  Value weights = call.builder.unmasked(call["weights"], call.value("weights"));
  if (weights.library != Value::Library::xarray)
    call.refuse("weights", "weights must be an array with named axes, as cos(radians(t.lat)) is");
  if (weights.type != Value::Type::real) return weights;
  weights.node = call.graph.apply(
      Op::provided, weights.node, call.graph.apply(Op::equal, weights.node),
      call.builder.formula().pointing(call["weights"].place,
                                      "a weight is NaN; fillna(0) gives missing ones no weight"));
  return weights;
}

class Weighted final : public Object {
 public:
  explicit Weighted(const Call& call)
      : x_(call.builder.unmasked(call.expression, call.self)), weights_(checked_weights(call)) {}

  [[nodiscard]] std::string class_name() const override { return "Weighted"; }

  [[nodiscard]] Value reduced(const Call& call) const {
    const std::string& name = call.expression.text;
    Value result = name == "sum" ? total(call) : statistic(call);
    result.name = x_.name;
    const bool has_units = name == "mean" || (!x_.is_time() && (name == "sum" || name == "std"));
    result.attributes =
        has_units && call.flag("keep_attrs", true) ? x_.attributes : io::TextAttributes{};
    return in_order_of(call, {x_, weights_}, result);
  }

 private:
  /// It keeps integers whole.
  [[nodiscard]] Value total(const Call& call) const {
    Value x = x_;
    if (x.type == Value::Type::real && call.flag("skipna", true))
      x.node = call.graph.choose(call.graph.apply(Op::equal, x.node), x.node, call.graph.real(0));
    const Value terms = call.builder.operate(call.expression, "*", x, weights_);
    return reduce(call.builder, call.expression, terms,
                  {.name = "sum", .axes = axes_given(call, terms)});
  }

  [[nodiscard]] Value statistic(const Call& call) const {
    const std::string& name = call.expression.text;
    Value values = x_;
    Value weights = weights_;
    const Value shaped = call.builder.align(call.expression, {&values, &weights});
    const Sums sums(call.builder, call.expression, shaped, axes_given(call, shaped));
    const DType dtype = real_type_for(shaped.dtype);
    const Sums::Term x = sums.term(values);
    const Sums::Term w = sums.term(weights);
    const bool skips_nan = call.flag("skipna", true);
    const auto weighted_sum = [&](Sums::Term terms) {
      return sums.sum((skips_nan ? terms.where(terms.is_number(), 0) : terms) * w);
    };
    const Sums::Term any_weight = sums.sum(w.where(x.is_number(), 0));
    const Sums::Term weight = any_weight.where(any_weight.with(Op::unequal, sums.number(0)), NAN);
    if (name == "sum_of_weights") return sums.result(weight, real_type_for(weights_.dtype));
    const Sums::Term mean = weighted_sum(x) / weight;
    if (name == "mean") return sums.result(mean, dtype);
    const Sums::Term squares = weighted_sum((x - mean) * (x - mean));
    if (name == "sum_of_squares") return sums.result(squares, dtype);
    return sums.result(name == "std" ? (squares / weight).root() : squares / weight, dtype);
  }

  Value x_;
  Value weights_;
};

/// Of the pairs in which neither is NaN. The means come first, so that nothing cancels.
Value covariance_by_names(const Call& call) {
  Builder& builder = call.builder;
  std::vector<Value> given{builder.unmasked(call["da_a"], call.value("da_a")),
                           builder.unmasked(call["da_b"], call.value("da_b")),
                           call.has("weights") ? checked_weights(call) : builder.constant(1.0)};
  std::vector<Value> aligned = given;
  const Value shaped = builder.align(call.expression, {aligned.data(), &aligned[1], &aligned[2]});
  const Sums sums(builder, call.expression, shaped, axes_given(call, shaped));
  const Sums::Term a = sums.term(aligned[0]);
  const Sums::Term b = sums.term(aligned[1]);
  const Sums::Term is_pair = a.is_number().with(Op::bitwise_and, b.is_number());
  const auto weighted_sum = [&](Sums::Term terms) {
    return sums.sum(
        (call.has("weights") ? terms * sums.term(aligned[2]) : terms).where(is_pair, 0));
  };
  const Sums::Term weight = weighted_sum(sums.number(1));
  const Sums::Term off_a = a - weighted_sum(a) / weight;
  const Sums::Term off_b = b - weighted_sum(b) / weight;
  const Sums::Term products = weighted_sum(off_a * off_b);
  Value result;
  if (call.expression.text.ends_with("corr")) {
    const Sums::Term norm_a = weighted_sum(off_a * off_a).root();
    result = sums.result(products / (norm_a * weighted_sum(off_b * off_b).root()),
                         real_type_for(shaped.dtype));
  } else {
    const Sums::Term count = sums.sum(sums.number(1).where(is_pair, 0));
    result = sums.result(products / weight * count / (count - sums.number(call.number("ddof", 1))),
                         DType::float64);
  }
  if (given[0].name == given[1].name) result.name = given[0].name;
  return in_order_of(call, given, result);
}

Value dot_of_arrays(const Call& call) {
  std::vector<Value> factors;
  if (call.expression.is_method) factors.push_back(call.self);
  for (const Expression* factor : call.items(call.expression.is_method ? "other" : "arrays"))
    factors.push_back(call.builder.build(*factor));
  return dot_by_names(call, factors);
}

Value with_weights(const Call& call) { return {.object = std::make_shared<const Weighted>(call)}; }
Value reduce_weighted(const Call& call) { return call.object<Weighted>().reduced(call); }

const Function weighted_method({"DataArray.weighted"}, {"self", "weights"}, 2, with_weights);
const Function weighted_statistics({"Weighted.mean", "Weighted.sum", "Weighted.std", "Weighted.var",
                                    "Weighted.sum_of_squares"},
                                   {"self", "dim", "*", "skipna", "keep_attrs"}, 1,
                                   reduce_weighted);
const Function sum_of_weights_method({"Weighted.sum_of_weights"},
                                     {"self", "dim", "*", "keep_attrs"}, 1, reduce_weighted);
const Function corr_function({"corr", "xr.corr"}, {"da_a", "da_b", "dim", "weights"}, 2,
                             covariance_by_names);
const Function named_cov_function({"xr.cov"}, {"da_a", "da_b", "dim", "ddof", "weights"}, 2,
                                  covariance_by_names);
const Function named_dot_function({"xr.dot"}, {"*arrays", "*", "dim"}, 1, dot_of_arrays);
const Function dot_method({"DataArray.dot"}, {"self", "other", "dim"}, 2, dot_of_arrays);

}  // namespace

Value dot_by_names(const Call& call, std::vector<Value> factors) {
  if (factors.empty()) call.builder.refuse(call.expression, "give the arrays to multiply");
  for (Value& factor : factors) {
    factor = without_padding(call.graph, call.builder.unmasked(call.expression, factor));
    if (factor.library != Value::Library::xarray)
      call.builder.refuse(call.expression,
                          "xarray's dot needs named axes in every array; a @ b is NumPy's");
  }
  Value terms = factors[0];
  for (size_t i = 1; i < factors.size(); ++i)
    terms = call.builder.operate(call.expression, "*", terms, factors[i]);
  Reducing how{.name = terms.type == Value::Type::truth ? "any" : "sum",
               .axes = axes_given(call, terms)};
  for (size_t axis = 0; axis < terms.axes.size() && !call.has("dim"); ++axis) {
    const auto has_it = [&](const Value& factor) {
      return std::ranges::count(factor.axes, terms.axes[axis].name(), &Dimension::name) > 0;
    };
    how.axes[axis] = std::ranges::count_if(factors, has_it) > 1;
  }
  if (std::ranges::count(how.axes, true) > 0)
    terms = reduce(call.builder, call.expression, terms, how);
  return in_order_of(call, factors, terms);
}

}  // namespace gpubatch::formula
