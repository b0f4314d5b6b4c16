// Types and operators, as NumPy has them.

#include <fmt/format.h>

#include <algorithm>

#include "formula/language/builder.hpp"
#include "io/matching.hpp"

namespace gpubatch::formula {
namespace {

using Type = Value::Type;

/// Of arithmetic that is done in integers.
DType whole_type_of(const Value& shaped) {
  if (shaped.type == Type::truth) return DType::int8;
  return is_float(shaped.dtype) ? DType::int64 : shaped.dtype;
}

}  // namespace

Value Builder::with(Value shaped, Id node, Type type, std::optional<DType> dtype) const {
  Value value{node,
              type,
              dtype.value_or(type == Type::truth ? DType::boolean : shaped.dtype),
              shaped.is_weak && type != Type::truth,
              std::move(shaped.axes),
              shaped.mask,
              shaped.mask_is_flat};
  value.rows_are_vectors = shaped.rows_are_vectors;
  // Until keys are found, the lengths that depend on them are whatever the node has.
  for (size_t axis = 0; axis < value.axes.size() && graph_[node].is_provisional; ++axis)
    value.axes[axis].length = graph_[node].shape[axis];
  return value;
}

Id Builder::predicate(const Value& value) {
  if (value.mask_is_flat) return *value.mask;
  Lengths shape(value.axes.size(), 1);
  shape[0] = value.axes[0].length;
  return graph_.reshape(value.mask.value(), shape);
}

Id Builder::negation(Id truth) { return graph_.apply(Op::differing_bits, truth, graph_.whole(1)); }

Id Builder::checked(Place place, const Value& result, Op op, Id a, Id b, const std::string& why) {
  if (result.mask) {
    a = graph_.choose(predicate(result), a, graph_.whole(0));
    b = graph_.choose(predicate(result), b, graph_.whole(1));
  }
  return graph_.apply(op, a, b, formula_.pointing(place.place, why));
}

Id Builder::as_real(Place place, const Value& value) {
  if (value.type == Type::text)
    refuse(place, fmt::format("{} is text, which can be compared or be the key of by=",
                              value.name.empty() ? "this" : value.name));
  if (value.type == Type::real) return value.node;
  if (value.type == Type::truth) return graph_.choose(value.node, graph_.real(1), graph_.real(0));
  return graph_.apply(value.has_all_bits ? Op::real_of_unsigned : Op::real_of_whole, value.node);
}

Id Builder::as_whole(Place place, const Value& value) {
  if (value.type == Type::text) as_real(place, value);
  if (!value.has_all_bits) return value.node;
  return checked(place, value, Op::provided, value.node,
                 graph_.apply(Op::whole_at_most, graph_.whole(0), value.node),
                 "a uint64 is too large for int64");
}

Id Builder::as_truth(Place place, const Value& value) {
  if (value.type == Type::truth) return value.node;
  if (value.type == Type::whole) return graph_.apply(Op::other_bits, value.node, graph_.whole(0));
  return graph_.apply(Op::unequal, as_real(place, value), graph_.real(0));
}

Value Builder::operate(Place place, const std::string& sign, const Value& a) {
  if (a.type == Type::text) as_real(place, a);
  if (sign == "+") return a;
  if (sign == "~") {
    if (a.type == Type::real)
      refuse(place, "~ needs a condition or integers; put a comparison in parentheses");
    if (a.type == Type::truth) return with(a, negation(a.node), Type::truth);
    // An unsigned type has no sign to turn.
    const Word bits = kind_of(a.dtype) == 'u' ? ~Word{0} >> (64 - 8 * size_of(a.dtype)) : ~Word{0};
    Value inverse =
        with(a, graph_.apply(Op::differing_bits, a.node, graph_.constant(bits)), Type::whole);
    inverse.has_all_bits = a.dtype == DType::uint64;
    return inverse;
  }
  if (a.type == Type::truth) refuse(place, "a condition has no negative; ~ gives its opposite");
  if (a.type == Type::real)
    return with(a, graph_.apply(Op::differing_bits, a.node, graph_.constant(top_bit)), Type::real);
  if (graph_[a.node].kind == Node::Kind::constant && graph_[a.node].word == top_bit &&
      a.has_all_bits)
    return constant(as<Whole>(top_bit));
  return operate(place, "-", constant(Whole{0}), a);
}

Value Builder::operate(Place place, const std::string& sign, const Value& a, const Value& b) {
  static const std::map<std::string, std::pair<Op, Op>> arithmetic{
      {"+", {Op::add, Op::whole_add}},
      {"-", {Op::subtract, Op::whole_subtract}},
      {"*", {Op::multiply, Op::whole_multiply}},
      {"//", {Op::floor_divide, Op::whole_floor_divide}},
      {"%", {Op::modulo, Op::whole_modulo_of}},
      {"fmod", {Op::truncated_modulo, Op::whole_truncated_modulo}},
      {"minimum", {Op::minimum, Op::whole_minimum}},
      {"maximum", {Op::maximum, Op::whole_maximum}}};
  if (sign == "**") return power(place, a, b);
  if (sign == "&" || sign == "|" || sign == "^" || sign == "<<" || sign == ">>")
    return combine_bits(place, sign, a, b);
  if (sign != "/" && !arithmetic.contains(sign)) return compare(place, sign, a, b);

  const Value shaped = broadcast(place, {&a, &b});
  Value result;
  if (sign == "/" || shaped.type >= Type::real) {
    const Id node = graph_.apply(sign == "/" ? Op::divide : arithmetic.at(sign).first,
                                 as_real(place, a), as_real(place, b));
    result =
        with(shaped, node, Type::real, shaped.type == Type::real ? shaped.dtype : DType::float64);
  } else if (shaped.type == Type::truth && sign != "//" && sign != "%" && sign != "fmod") {
    if (sign == "-") refuse(place, "conditions cannot be subtracted; ^ tells where they differ");
    result = combine_bits(place, sign == "+" || sign == "maximum" ? "|" : "&", a, b);
  } else {
    const Id node = checked(place, shaped, arithmetic.at(sign).second, as_whole(place, a),
                            as_whole(place, b), "the result overflows int64");
    result = with(shaped, node, Type::whole, whole_type_of(shaped));
  }
  if (sign != "+" && sign != "-" && sign != "minimum" && sign != "maximum") return result;
  require_same_units(place, a, b);
  if (a.attributes.contains("units") && b.attributes.contains("units") && !a.is_time())
    result.attributes = {{"units", a.attributes.at("units")}};
  return result;
}

void Builder::require_same_units(Place place, const Value& a, const Value& b) const try {
  if (!context_.ignores_labels)
    io::require_same_units(a.name.empty() ? "the left" : a.name, a.attributes,
                           b.name.empty() ? "the right" : b.name, b.attributes);
} catch (const io::Disagreement& disagreement) {
  refuse(place, disagreement.what());
}

Value Builder::power(Place place, const Value& a, const Value& b) {
  const Value shaped = broadcast(place, {&a, &b});
  const Id exponent = as_real(place, b);
  const Real number =
      graph_[exponent].kind == Node::Kind::constant ? as<Real>(graph_[exponent].word) : NAN;
  if (shaped.type < Type::real && !(shaped.is_weak && number < 0)) {
    const Id node = checked(place, shaped, Op::whole_power, as_whole(place, a), as_whole(place, b),
                            "the power overflows int64, or is a negative one of an integer");
    return with(shaped, node, Type::whole, whole_type_of(shaped));
  }
  const Id base = as_real(place, a);
  const Id node = number == 2     ? graph_.apply(Op::multiply, base, base)
                  : number == 0.5 ? graph_.apply(Op::square_root, base)
                  : number == -1  ? graph_.apply(Op::divide, graph_.real(1), base)
                                  : graph_.apply(Op::pow, base, exponent);
  return with(shaped, node, Type::real, shaped.type == Type::real ? shaped.dtype : DType::float64);
}

Value Builder::combine_bits(Place place, const std::string& sign, const Value& a, const Value& b) {
  const Value shaped = broadcast(place, {&a, &b});
  if (shaped.type >= Type::real) {
    refuse(place, sign +
                      " needs conditions or integers, and binds tighter than comparisons do; put "
                      "each in parentheses: (a < b) & (c < d). int64() makes integers of floats");
  }
  const bool shifts = sign.size() == 2;
  const bool has_all_bits = a.has_all_bits || (b.has_all_bits && !shifts);
  const Id node = sign == "<<" ? checked(place, shaped, Op::shift_left, as_whole(place, a), b.node,
                                         "the result overflows int64")
                               : graph_.apply(sign == "&"    ? Op::both_bits
                                              : sign == "|"  ? Op::either_bits
                                              : sign == "^"  ? Op::differing_bits
                                              : has_all_bits ? Op::unsigned_shift_right
                                                             : Op::shift_right,
                                              a.node, b.node);
  if (shaped.type == Type::truth)
    return shifts ? with(shaped, node, Type::whole, DType::int8) : with(shaped, node, Type::truth);
  Value result = with(shaped, node, Type::whole, has_all_bits ? DType::uint64 : shaped.dtype);
  result.has_all_bits = has_all_bits && sign != "<<";
  return result;
}

Value Builder::compare(Place place, const std::string& sign, const Value& a, const Value& b) {
  if (a.type == Type::text && b.type == Type::text) return compare_texts(place, sign, a, b);
  if (sign[0] == '>') return compare(place, '<' + sign.substr(1), b, a);
  require_same_units(place, a, b);
  const Value shaped = broadcast(place, {&a, &b});
  const bool are_real = shaped.type >= Type::real;
  if (are_real && (sign == "==" || sign == "!=")) {
    warn_if_never_equal(place, a, b);
    warn_if_never_equal(place, b, a);
  }
  const Op op = sign == "<"    ? (are_real ? Op::less : Op::whole_less)
                : sign == "<=" ? (are_real ? Op::at_most : Op::whole_at_most)
                : sign == "==" ? (are_real ? Op::equal : Op::same_bits)
                               : (are_real ? Op::unequal : Op::other_bits);
  const auto is_unsigned = [&](const Value& value) {
    return value.has_all_bits ||
           (graph_[value.node].kind == Node::Kind::constant && graph_[value.node].word < top_bit);
  };
  const auto operand = [&](const Value& value) {
    if (are_real) return as_real(place, value);
    const bool are_unsigned =
        (a.has_all_bits || b.has_all_bits) && is_unsigned(a) && is_unsigned(b);
    return are_unsigned ? graph_.apply(Op::differing_bits, value.node, graph_.constant(top_bit))
                        : as_whole(place, value);
  };
  return with(shaped, graph_.apply(op, operand(a), operand(b)), Type::truth);
}

void Builder::warn_if_never_equal(Place place, const Value& stored, const Value& written) {
  if (!written.is_weak || stored.dtype != DType::float32) return;
  const Node& node = graph_[as_real(place, written)];
  const Real number = as<Real>(node.word);
  if (node.kind != Node::Kind::constant || !(std::abs(nearest_single(number) - number) > 0)) return;
  warnings.insert(fmt::format(
      "float32 is compared in float64, and no float32 equals {0}; float32({0}) is the nearest",
      number));
}

/// Each is turned into its rank among the texts of both.
Value Builder::compare_texts(Place place, const std::string& sign, const Value& a, const Value& b) {
  std::vector<std::string_view> all;
  std::ranges::set_union(std::vector<std::string_view>(a.texts->begin(), a.texts->end()),
                         std::vector<std::string_view>(b.texts->begin(), b.texts->end()),
                         std::back_inserter(all));
  const auto ranked = [&](const Value& value) {
    std::vector<Word> ranks;
    for (const std::string& text : *value.texts)
      ranks.push_back(static_cast<Word>(std::ranges::lower_bound(all, text) - all.begin()));
    if (value.axes.empty() && ranks.size() == 1) return constant(as<Whole>(ranks[0]));
    const Id numbers = graph_.reshape(value.node, {elements_in(value.lengths())});
    const Id node = graph_.take(graph_.table(std::move(ranks), {value.texts->size()}), numbers);
    return with(value, graph_.reshape(node, value.lengths()), Type::whole, DType::int64);
  };
  for (const auto& [word, column] : {std::pair{&a, &b}, std::pair{&b, &a}}) {
    if (word->axes.empty() && !column->axes.empty() && all.size() > column->texts->size() &&
        (sign == "==" || sign == "!=")) {
      warnings.insert(fmt::format("{} never is '{}'", column->name, word->texts->front()));
    }
  }
  return compare(place, sign, ranked(a), ranked(b));
}

Value Builder::where(Place place, const Value& condition, const Value& a, const Value& b) {
  const Value choices = broadcast(place, {&a, &b});
  const auto operand = [&](const Value& value) {
    return choices.type >= Type::real ? as_real(place, value) : as_whole(place, value);
  };
  Value result = with(broadcast(place, {&condition, &a, &b}),
                      graph_.choose(as_truth(place, condition), operand(a), operand(b)),
                      choices.type, choices.dtype);
  result.is_weak = false;
  const auto is_nan = [&](const Value& value) {
    return value.type == Type::real && graph_[value.node].kind == Node::Kind::constant &&
           std::isnan(as<Real>(graph_[value.node].word));
  };
  if (is_nan(a) || is_nan(b)) inherit(result, is_nan(a) ? b : a);
  return result;
}

void Builder::inherit(Value& value, const Value& from) {
  value.is_single = from.is_single;
  value.name = from.name;
  value.attributes = from.attributes;
}

}  // namespace gpubatch::formula
