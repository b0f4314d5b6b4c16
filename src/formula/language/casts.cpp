// astype(). Where NumPy would wrap an integer, or make one of NaN, the job fails.

#include <fmt/format.h>

#include <map>

#include "formula/language/call.hpp"

namespace gpubatch::formula {
namespace {

/// From "float32", "f4", np.float32 or float.
DType dtype_given(const Call& call) {
  static const std::map<std::string, DType> builtin{{"float", DType::float64},
                                                    {"double", DType::float64},
                                                    {"int", DType::int64},
                                                    {"bool", DType::boolean},
                                                    {"bool_", DType::boolean}};
  const Expression& written = call["dtype"];
  const std::string name =
      written.kind == Expression::Kind::constant ? written.text : call.text("dtype");
  if (builtin.contains(name)) return builtin.at(name);
  for (const DType dtype : all_dtypes()) {
    if (dtype != DType::bfloat16 &&
        (name == name_of(dtype) || name == fmt::format("{}{}", kind_of(dtype), size_of(dtype))))
      return dtype;
  }
  call.refuse("dtype", fmt::format("'{}' is not bool, or a type of integers or floats", name));
}

Value as_integers(const Call& call, const Value& x, DType dtype) {
  Builder& builder = call.builder;
  Graph& graph = call.graph;
  const Expression& place = call.expression;
  const std::string why = fmt::format(
      "{} cannot hold a value; fillna() replaces NaN, and clip() large ones", name_of(dtype));
  Id node = 0;
  if (x.type == Value::Type::real) {
    const Id inward = graph.apply(Op::round_inward, builder.as_numpy_holds(place, x));
    node = builder.checked(place, x, Op::whole_of_real, inward, inward, why);
  } else {
    node = builder.as_whole(place, x);
  }
  if (dtype != DType::int64 && x.type != Value::Type::truth) {
    const int64_t bits = 8 * static_cast<int64_t>(size_of(dtype));
    const int64_t least = kind_of(dtype) == 'u' ? 0 : -(int64_t{1} << (bits - 1));
    const int64_t most = bits == 64 ? INT64_MAX : least + (int64_t{1} << bits) - 1;
    const Id fits =
        graph.apply(Op::bitwise_and, graph.apply(Op::whole_at_most, graph.whole(least), node),
                    graph.apply(Op::whole_at_most, node, graph.whole(most)));
    node = builder.checked(place, x, Op::provided, node, fits, why);
  }
  Value whole = builder.with(x, node, Value::Type::whole, dtype);
  whole.has_all_bits = dtype == DType::uint64;
  return whole;
}

Value astype_method(const Call& call) {
  Builder& builder = call.builder;
  const Expression& place = call.expression;
  const Value& x = call.self;
  const DType dtype = dtype_given(call);
  if (x.is_time() || x.attributes.contains("dtype")) {
    builder.refuse(place,
                   "these are dates or durations; take a field such as .dt.year, divide by "
                   "a duration, or write float64(x) for the stored numbers");
  }
  Value cast;
  if (dtype == DType::boolean) {
    const Id is_true =
        x.type == Value::Type::real
            ? call.graph.apply(Op::unequal, builder.as_numpy_holds(place, x), call.graph.real(0))
            : builder.as_truth(place, x);
    cast = builder.with(x, is_true, Value::Type::truth);
  } else if (is_float(dtype)) {
    cast = builder.with(x, builder.as_numpy_holds(place, x), Value::Type::real, dtype);
    cast.is_weak = false;
    if (!x.is_single || dtype == DType::float16) cast.node = builder.as_numpy_holds(place, cast);
    cast.is_single = dtype != DType::float64;
    cast.nan_is_missing = x.nan_is_missing;
  } else {
    cast = x.dtype == dtype ? x : as_integers(call, x, dtype);
  }
  cast.is_weak = false;
  cast.name = x.name;
  cast.attributes = x.attributes;
  return cast;
}

const Function astype_methods({"DataArray.astype", "Series.astype", "ndarray.astype"},
                              {"self", "dtype", "*", "copy"}, 2, astype_method, true);

}  // namespace
}  // namespace gpubatch::formula
