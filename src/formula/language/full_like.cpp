// xarray's zeros_like(), ones_like() and full_like().

#include <fmt/format.h>

#include <cmath>

#include "formula/language/call.hpp"

namespace gpubatch::formula {
namespace {

Value full_like(const Call& call) {
  Builder& builder = call.builder;
  Graph& graph = call.graph;
  const Value x = call.value("other");
  if (x.type == Value::Type::text || x.is_time() || x.is_duration())
    call.refuse("other", "this takes numbers, and not texts, dates or durations");
  const double fill = call.number("fill_value", call.expression.text == "xr.ones_like" ? 1 : 0);
  const bool is_real = x.type == Value::Type::real;
  const bool fits = x.type == Value::Type::truth
                        ? fill == 0 || fill == 1
                        : fill == std::trunc(fill) && std::abs(fill) < 0x1p53;
  if (!is_real && !fits)
    call.refuse("fill_value",
                fmt::format("{} cannot hold this; use .astype(float) first", name_of(x.dtype)));
  const Id constant = is_real ? graph.real(fill) : graph.whole(static_cast<int64_t>(fill));
  // A choice that never falls on `x` still has its shape.
  const Id never = graph.apply(Op::other_bits, x.node, x.node);
  Value full = builder.with(x, graph.choose(never, x.node, constant), x.type);
  full.name = x.name;
  full.has_nulls = false;
  return full;
}

const Function constant_like({"xr.zeros_like", "xr.ones_like"}, {"other"}, 1, full_like);
const Function full_like_function({"xr.full_like"}, {"other", "fill_value"}, 2, full_like);

}  // namespace
}  // namespace gpubatch::formula
