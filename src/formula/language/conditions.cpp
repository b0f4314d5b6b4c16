// Values as conditions. With missing ones the logic has three values, as in pandas and SQL.

#include "formula/language/builder.hpp"

namespace gpubatch::formula {

Id Builder::negation(Id truth) { return graph_.apply(Op::bitwise_xor, truth, graph_.whole(1)); }

Id Builder::as_truth(Place place, const Value& value) {
  if (value.type == Type::truth) return value.node;
  if (value.type == Type::whole) return graph_.apply(Op::other_bits, value.node, graph_.whole(0));
  const Id number = as_real(place, value);
  if (!value.nan_is_missing) return graph_.apply(Op::unequal, number, graph_.real(0));
  return graph_.apply(Op::less, graph_.real(0),
                      graph_.apply(Op::bitwise_and, number, graph_.constant(~top_bit)));
}

Id Builder::as_falsehood(Place place, const Value& value) {
  return value.nan_is_missing ? graph_.apply(Op::equal, value.node, graph_.real(0))
                              : negation(as_truth(place, value));
}

Value Builder::flags_from(const Value& shaped, Id is_true, Id is_false) {
  const Id otherwise = graph_.choose(is_false, graph_.real(0), graph_.real(NAN));
  Value flags =
      with(shaped, graph_.choose(is_true, graph_.real(1), otherwise), Type::real, DType::float64);
  flags.are_flags = flags.nan_is_missing = true;
  return flags;
}

Value Builder::logical_not(Place place, const Value& value) {
  const Id is_false = as_falsehood(place, value);
  return value.are_flags ? flags_from(value, is_false, as_truth(place, value))
                         : with(value, is_false, Type::truth);
}

Value Builder::logical(Place place, const std::string& sign, Value a, Value b) {
  const Value shaped = align(place, {&a, &b});
  const Op op = sign == "&" ? Op::bitwise_and : sign == "|" ? Op::bitwise_or : Op::bitwise_xor;
  const Id a_holds = as_truth(place, a);
  const Id b_holds = as_truth(place, b);
  const Id holds = graph_.apply(op, a_holds, b_holds);
  if (!a.are_flags && !b.are_flags) return with(shaped, holds, Type::truth);

  const Id a_fails = as_falsehood(place, a);
  const Id b_fails = as_falsehood(place, b);
  if (sign != "^") {
    const Op dual = sign == "&" ? Op::bitwise_or : Op::bitwise_and;
    return flags_from(shaped, holds, graph_.apply(dual, a_fails, b_fails));
  }
  const Id are_known = graph_.apply(Op::bitwise_and, graph_.apply(Op::bitwise_or, a_holds, a_fails),
                                    graph_.apply(Op::bitwise_or, b_holds, b_fails));
  return flags_from(shaped, graph_.apply(Op::bitwise_and, are_known, holds), are_known);
}

}  // namespace gpubatch::formula
