// NumPy's reductions, from folds and selects. What does not count, for a mask or for being NaN, is
// replaced by a value that changes nothing.

#include <fmt/format.h>

#include <algorithm>

#include "formula/language/builder.hpp"

namespace gpubatch::formula {
namespace {

constexpr size_t most_quantiles = 128;

/// Each with its parameters after the array.
const std::map<std::string, std::vector<std::string>>& reductions() {
  static const auto all = [] {
    std::map<std::string, std::vector<std::string>> table;
    for (const char* name : {"sum", "min", "max", "amin", "amax", "ptp", "argmin", "argmax", "any",
                             "all", "count_nonzero", "median"}) {
      table[name] = {"axis", "*"};
    }
    table["mean"] = {"axis", "*", "weights"};
    table["average"] = {"axis", "weights", "*"};
    table["var"] = table["std"] = {"axis", "*", "ddof"};
    table["quantile"] = table["percentile"] = {"q", "axis", "*"};
    return table;
  }();
  return all;
}

}  // namespace

class Builder::Reduction {
 public:
  Reduction(Builder& builder, const Expression& call, std::string name, bool skips_nan)
      : builder_(builder), graph_(builder.graph_), call_(call), name_(std::move(name)) {
    std::vector<std::string> parameters = reductions().at(name_);
    parameters.insert(parameters.begin(), "a");
    parameters.insert(parameters.end(), {"keepdims", "by"});
    given_ = builder.bind(call, parameters, parameters[1] == "q" ? 2 : 1);
    x_ = builder.build(*given_.at("a"));
    if (x_.type == Type::text) builder.as_real(call, x_);
    keeps_axes_ =
        given_.contains("keepdims") && builder.whole_constant(*given_.at("keepdims")) != 0;
    choose_axes();
    if (given_.contains("by")) {
      const Expression& key = *given_.at("by");
      if (!reduced_[0] || x_.mask_is_flat)
        builder.refuse(key,
                       "by= groups rows, so the first axis must be among those that are reduced");
      groups_ = builder.groups_by(key, builder.build(key), x_);
    }
    if (x_.mask) counts_ = builder.predicate(x_);
    const bool is_logical = name_ == "any" || name_ == "all";
    const bool method_skips_nan = x_.library == Value::Library::pandas ||
                                  (x_.library == Value::Library::xarray && !is_logical);
    skips_nan_ = skips_nan || x_.are_flags || (call.is_method && method_skips_nan);
    if (skips_nan_ && x_.type == Type::real)
      counts_ = both(counts_, graph_.apply(Op::equal, x_.node, x_.node));
  }

  Value result() {
    const DType real = is_float(x_.dtype) ? x_.dtype : DType::float64;
    if (name_ == "sum") return sum();
    if (name_ == "mean" || name_ == "average") return mean(real);
    if (name_ == "var" || name_ == "std") return spread(real);
    if (name_.starts_with("arg")) return shaped(place_of_extreme(), Type::whole, DType::int64);
    if (name_ == "ptp") return builder_.operate(call_, "-", extreme(true), extreme(false));
    if (name_.ends_with("min") || name_.ends_with("max")) return extreme(name_.ends_with("max"));
    if (name_ == "median" || given_.contains("q")) return quantiles(real);
    const Id count = count_of(both(
        counts_, name_ == "all" ? builder_.as_falsehood(call_, x_) : builder_.as_truth(call_, x_)));
    if (name_ == "count_nonzero") return shaped(count, Type::whole, DType::int64);
    return shaped(
        graph_.apply(name_ == "all" ? Op::same_bits : Op::other_bits, count, graph_.whole(0)),
        Type::truth, DType::boolean);
  }

 private:
  void choose_axes() {
    const bool is_scalar = x_.axes.empty();
    const auto count = static_cast<int64_t>(x_.mask_is_flat ? 1 : x_.axes.size());
    reduced_.assign(std::max<size_t>(x_.axes.size(), 1),
                    !given_.contains("axis") || x_.mask_is_flat);
    for (const Expression* item : given_.contains("axis") ? items_of(*given_.at("axis"))
                                                          : std::vector<const Expression*>{}) {
      const int64_t axis = builder_.whole_constant(*item);
      if (axis < -count || axis >= count)
        builder_.refuse(*item, fmt::format("the shape {} has no axis {}", x_.shape_text(), axis));
      const auto own = reduced_.begin() + (axis + count) % count;
      if (*own && !x_.mask_is_flat) builder_.refuse(*item, "this axis is given twice");
      axes_rise_ &= std::find(own, reduced_.end(), true) == reduced_.end();
      *own = true;
    }
    require_stored_order();
    if (is_scalar) {
      x_.axes.emplace_back();
      x_.node = graph_.reshape(x_.node, {1});
      keeps_axes_ = false;
    }
    if (reduced_[0] && x_.axes[0].length == 0) {  // as if a mask dropped the only row
      x_.axes[0] = {};
      x_.node = graph_.table(std::vector<Word>(elements_in(x_.lengths())), x_.lengths());
      x_.mask = graph_.table({0}, {1});
    }
    if (std::ranges::count(reduced_, true) == 0 || elements_in(x_.lengths(), 1) == 0)
      builder_.refuse(call_, "there is nothing to reduce");
  }

  /// Positions change where an input is reordered, and axis numbers where it is transposed.
  void require_stored_order() const {
    bool keeps_transposed = false;
    for (size_t axis = 0; axis < x_.axes.size(); ++axis)
      keeps_transposed |= x_.axes[axis].is_transposed && !reduced_[axis];
    for (size_t axis = 0; axis < x_.axes.size(); ++axis) {
      const Dimension& reduced = x_.axes[axis];
      if (reduced_[axis] &&
          (name_.starts_with("arg") || (reduced.is_transposed && keeps_transposed)))
        builder_.at(call_, [&] { reduced.require_stored_order(); });
    }
  }

  Id both(std::optional<Id> a, Id b) { return a ? graph_.apply(Op::bitwise_and, *a, b) : b; }
  Id counting(Id value) {
    return counts_ ? graph_.choose(*counts_, value, graph_.whole(0)) : value;
  }
  Id inverse(Id bits) { return graph_.apply(Op::bitwise_xor, bits, graph_.whole(-1)); }
  Id to_real(Id whole) { return graph_.apply(Op::real_of_whole, whole); }

  [[nodiscard]] Reduced over(Lengths domain) const {
    return {std::move(domain), reduced_, groups_ ? std::optional(groups_->count) : std::nullopt};
  }

  [[nodiscard]] std::vector<Id> with_groups(std::vector<Id> arguments) const {
    if (groups_) arguments.push_back(groups_->of_rows);
    return arguments;
  }

  Id fold(Accumulator accumulator, Id value, std::optional<Id> second = {}) {
    const std::string complaint =
        accumulator == Accumulator::integer_sum
            ? builder_.formula_.pointing(call_.place, "the sum overflows int64")
            : "";
    return graph_.fold(accumulator, with_groups({value, second.value_or(value)}),
                       over(x_.lengths()), call_.text, complaint);
  }

  /// Of the elements for which `truths` holds. Those along which it does not vary are counted once.
  Id count_of(std::optional<Id> truths, bool may_be_narrower = false) {
    const Lengths whole = x_.lengths();
    Lengths domain = whole;
    const Lengths varies = truths ? graph_[*truths].shape : Lengths{};
    int64_t repeats = 1;
    for (size_t axis = truths || groups_ ? 1 : 0; axis < whole.size() && may_be_narrower; ++axis) {
      if (!varies.empty() && varies[axis] > 1) continue;
      repeats *= reduced_[axis] ? static_cast<int64_t>(whole[axis]) : 1;
      domain[axis] = 1;
    }
    if (!truths && !groups_) return graph_.whole(repeats);
    const Id one = truths.value_or(graph_.whole(1));
    const Id count =
        graph_.fold(Accumulator::count, with_groups({one, one}), over(domain), call_.text);
    return repeats == 1 ? count : graph_.apply(Op::whole_multiply, count, graph_.whole(repeats));
  }

  Id count() { return count_of(counts_, true); }

  /// Fails where a result is of no values, unless it is of a row that the mask drops.
  Id provided(Id value, Id has_values) {
    if (x_.mask && !reduced_[0])
      has_values =
          graph_.apply(Op::bitwise_or, has_values, builder_.negation(builder_.predicate(x_)));
    if (groups_ && groups_->axis.length == 0) return value;
    return graph_.apply(Op::provided, value, has_values,
                        builder_.formula_.pointing(call_.place, call_.text + " is of no values"));
  }

  /// From a node that has 1 for each reduced axis.
  Value shaped(Id node, Type type, DType dtype, bool keeps_units = false) {
    Value value{node, type, dtype};
    const bool gives_rows_back = groups_ && keeps_axes_;
    if (gives_rows_back) node = value_for_each_row(node, type);
    for (size_t axis = 0; axis < reduced_.size(); ++axis) {
      if (!reduced_[axis] || (axis == 0 && gives_rows_back)) {
        value.axes.push_back(x_.axes[axis]);
      } else if (axis == 0 && groups_) {
        value.axes.push_back(groups_->axis);
        value.axes[0].length = groups_->count;
      } else if (keeps_axes_ && (axis == 0 || !x_.mask_is_flat)) {
        value.axes.emplace_back();
      }
    }
    if (!reduced_[0] || gives_rows_back) value.mask = x_.mask;
    value.node = graph_.reshape(node, value.lengths());
    if (groups_ && !keeps_axes_ && groups_->axis.length == 0) {
      value.axes[0].length = 0;
      value.node = graph_.table({}, value.lengths());
    }
    value.name = x_.name;
    if (!value.axes.empty()) value.library = x_.library;
    if (keeps_units) value.attributes = x_.attributes;
    return value;
  }

  Id value_for_each_row(Id table, Type type) {
    const Id count = graph_.whole(static_cast<int64_t>(groups_->count));
    Lengths column(reduced_.size(), 1);
    column[0] = x_.axes[0].length;
    const Id has_group = graph_.apply(Op::whole_less, groups_->of_rows, count);
    const Id taken =
        graph_.take(table, graph_.choose(has_group, groups_->of_rows, graph_.whole(0)));
    if (type == Type::real)
      return graph_.choose(graph_.reshape(has_group, column), taken, graph_.real(NAN));
    return builder_.checked(call_, x_, Op::provided, taken, graph_.reshape(has_group, column),
                            "a row has no key, so it has no group's integer");
  }

  Value sum() {
    if (x_.type == Type::real)
      return shaped(fold(Accumulator::sum, counting(x_.node)), Type::real, x_.dtype, !x_.is_time());
    if (x_.type == Type::truth)
      return shaped(count_of(both(counts_, x_.node)), Type::whole, DType::int64);
    const DType dtype = kind_of(x_.dtype) == 'u' ? DType::uint64 : DType::int64;
    return shaped(fold(Accumulator::integer_sum, counting(builder_.as_whole(call_, x_))),
                  Type::whole, dtype, !x_.is_time());
  }

  /// As NumPy does, if they have just those axes. Others broadcast, as cos(t.lat) does.
  void lay_along_reduced_axes(Place place, Value& weights) {
    const size_t rank = weights.axes.size();
    if (!given_.contains("axis")) {
      const auto* labels = rank == 1 ? weights.axes[0].labels.get() : nullptr;
      if (rank == 1 && (labels == nullptr || !labels->has_coordinates()))
        builder_.refuse(place, "give axis, to say along which axis these weights go");
      return;
    }
    std::vector<Dimension> spread;
    size_t next = 0;
    for (size_t axis = 0; axis < reduced_.size(); ++axis) {
      if (!reduced_[axis]) {
        if (next > 0) spread.emplace_back();
      } else if (next == rank || (rank > 1 && weights.axes[next].length != x_.axes[axis].length)) {
        return;
      } else {
        spread.push_back(weights.axes[next++]);
      }
    }
    if (next < rank) return;
    if (!axes_rise_) builder_.refuse(place, "with weights, give the axes in rising order");
    weights.axes = std::move(spread);
    weights.node = graph_.reshape(weights.node, weights.lengths());
  }

  Value mean(DType dtype) {
    if (!given_.contains("weights")) {
      const Id total = x_.type == Type::truth
                           ? to_real(count_of(both(counts_, x_.node)))
                           : fold(Accumulator::sum, counting(builder_.as_real(call_, x_)));
      return shaped(graph_.apply(Op::divide, total, to_real(count())), Type::real, dtype, true);
    }
    const Expression& place = *given_.at("weights");
    Value weights = builder_.build(place);
    if (weights.axes.size() < x_.axes.size()) lay_along_reduced_axes(place, weights);
    const Value both_shaped = builder_.broadcast(place, {&x_, &weights});
    if (both_shaped.lengths() != x_.lengths() && !graph_[weights.node].is_provisional &&
        !graph_[x_.node].is_provisional) {
      builder_.refuse(place, fmt::format("weights of the shape {} do not fit {}",
                                         weights.shape_text(), x_.shape_text()));
    }
    const Id values = builder_.as_real(call_, x_);
    const Id weight = builder_.as_real(place, weights);
    const Id product = graph_.apply(Op::multiply, values, weight);
    // The product is there so that both sums cut the rows alike, and share a pass.
    const Id total_weight = fold(Accumulator::sum, counting(weight), product);
    const DType result =
        x_.type == Type::real && is_float(both_shaped.dtype) ? both_shaped.dtype : DType::float64;
    return shaped(graph_.apply(Op::divide, fold(Accumulator::sum, counting(product)), total_weight),
                  Type::real, result, true);
  }

  Value spread(DType dtype) {
    const double usual = call_.is_method && x_.library == Value::Library::pandas ? 1 : 0;
    const double ddof =
        given_.contains("ddof") ? builder_.real_constant(*given_.at("ddof")) : usual;
    const Id squares =
        fold(Accumulator::variance, builder_.as_real(call_, x_), counts_.value_or(graph_.whole(1)));
    const Id freedom = graph_.apply(Op::subtract, to_real(count()), graph_.real(ddof));
    const Id divisor = graph_.choose(graph_.apply(Op::less, graph_.real(0), freedom), freedom,
                                     graph_.real(skips_nan_ && x_.type == Type::real ? NAN : 0));
    const Id variance = graph_.apply(Op::divide, squares, divisor);
    return shaped(name_ == "std" ? graph_.apply(Op::square_root, variance) : variance, Type::real,
                  dtype, name_ == "std" && !x_.is_time());
  }

  Id sign_bit() { return graph_.constant(x_.has_all_bits ? 0 : top_bit); }

  /// The wanted value has the greatest, and NaN beats all.
  Id keys(bool greatest) {
    const Id rising = x_.type == Type::real ? graph_.apply(Op::key_of_real, x_.node)
                                            : graph_.apply(Op::bitwise_xor, x_.node, sign_bit());
    const Id key = greatest ? rising : inverse(rising);
    if (x_.type != Type::real || skips_nan_) return counting(key);
    return counting(
        graph_.choose(graph_.apply(Op::equal, x_.node, x_.node), key, graph_.whole(-1)));
  }

  Value extreme(bool greatest) {
    const Id key = fold(Accumulator::max, keys(greatest));
    const Id rising = greatest ? key : inverse(key);
    Id node = x_.type == Type::real ? graph_.apply(Op::real_of_key, rising)
                                    : graph_.apply(Op::bitwise_xor, rising, sign_bit());
    if (x_.type != Type::real && x_.mask && reduced_[0]) node = provided(node, count());
    Value value = shaped(node, x_.type, x_.dtype, true);
    value.has_all_bits = x_.has_all_bits;
    value.is_single = x_.is_single;
    value.nan_is_missing = x_.nan_is_missing;
    value.are_flags = x_.are_flags;
    return value;
  }

  Id place_of_extreme() {
    const Id positions = graph_.position(x_.lengths(), reduced_);
    const Id found =
        fold(Accumulator::argmax, keys(name_ == "argmax"), counting(inverse(positions)));
    const Id place = inverse(provided(found, graph_.apply(Op::other_bits, found, graph_.whole(0))));
    if (!x_.mask || !reduced_[0] || groups_) return place;
    // Among the rows that the mask keeps, it is as far on as there are elements before it.
    return count_of(graph_.apply(Op::bitwise_and, builder_.predicate(x_),
                                 graph_.apply(Op::whole_less, positions, place)));
  }

  Value quantile(double fraction, DType dtype) {
    const Id values = builder_.as_real(call_, x_);
    const Id is_number = graph_.apply(Op::equal, values, values);
    const Id key = graph_.choose(
        both(counts_, is_number),
        graph_.apply(x_.is_single ? Op::key_of_single : Op::key_of_real, values), graph_.whole(0));
    Id node = graph_.select({fraction, name_ == "median", x_.is_single}, with_groups({key}),
                            over(x_.lengths()), call_.text);
    if (x_.type == Type::real && !skips_nan_) {
      const Id nans = count_of(both(counts_, builder_.negation(is_number)));
      node =
          graph_.choose(graph_.apply(Op::same_bits, nans, graph_.whole(0)), node, graph_.real(NAN));
    }
    return shaped(node, Type::real, dtype, true);
  }

  Value quantiles(DType dtype) {
    if (name_ == "median") return quantile(0.5, dtype);
    const Expression& written = *given_.at("q");
    const Value wanted = builder_.build(written);
    const Table list = graph_.literal(wanted.node);
    if (wanted.axes.size() > 1 || !list || list->size() > most_quantiles) {
      builder_.refuse(written,
                      fmt::format("q must be a number, or a list of up to {} that are written out",
                                  most_quantiles));
    }
    io::Axis axis{.length = list->size(), .name = name_};
    std::vector<Value> each;
    for (const Word word : *list) {
      const double q =
          wanted.type == Type::real ? as<double>(word) : static_cast<double>(as<int64_t>(word));
      const double whole = name_ == "percentile" ? 100 : 1;
      if (!(q >= 0 && q <= whole))
        builder_.refuse(written, fmt::format("q must be from 0 to {}", whole));
      axis.numbers.append(reinterpret_cast<const char*>(&q), sizeof(q));
      each.push_back(quantile(q / whole, wanted.axes.empty() ? dtype : DType::float64));
    }
    if (wanted.axes.empty()) return each[0];
    if (each[0].mask)
      builder_.refuse(written,
                      "within rows that a mask has picked, ask for one quantile at a time");
    // The keys stay first.
    return builder_.stacked(each, groups_ && !keeps_axes_ ? 1 : 0, axis);
  }

  Builder& builder_;
  Graph& graph_;
  const Expression& call_;
  std::string name_;
  Arguments given_;
  Value x_;
  std::vector<bool> reduced_;
  bool axes_rise_ = true;
  bool keeps_axes_ = false;
  bool skips_nan_ = false;
  std::optional<Groups> groups_;
  std::optional<Id> counts_;  ///< which elements do
};

Value Builder::stacked(const std::vector<Value>& parts, size_t axis, const io::Axis& labels) {
  Value whole = parts[0];
  whole.axes.insert(whole.axes.begin() + static_cast<std::ptrdiff_t>(axis), Dimension{});
  const Lengths each = whole.lengths();
  whole.axes[axis] = {parts.size(), true, std::make_shared<const io::Axis>(labels)};
  if (elements_in(each) == 0) return with(whole, graph_.table({}, whole.lengths()), whole.type);
  std::vector<bool> counted(each.size());
  counted[axis] = true;
  const Id number = graph_.position(whole.lengths(), counted);
  whole.node = graph_.reshape(parts[0].node, each);
  for (size_t i = 1; i < parts.size(); ++i) {
    const Id is_its_turn =
        graph_.apply(Op::same_bits, number, graph_.whole(static_cast<int64_t>(i)));
    whole.node = graph_.choose(is_its_turn, graph_.reshape(parts[i].node, each), whole.node);
  }
  return whole;
}

std::vector<std::string> Builder::reduction_names() {
  std::vector<std::string> names;
  for (const auto& entry : reductions())
    names.insert(names.end(), {entry.first, "nan" + entry.first});
  return names;
}

std::optional<Value> Builder::reduction_call(const Expression& call) {
  const bool skips_nan = call.text.starts_with("nan");
  const std::string name = call.text.substr(skips_nan ? 3 : 0);
  if (!reductions().contains(name)) return std::nullopt;
  return Reduction(*this, call, name, skips_nan).result();
}

}  // namespace gpubatch::formula
