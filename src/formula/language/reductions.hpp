#pragma once

#include <string>
#include <vector>

#include "formula/language/call.hpp"
#include "formula/language/reduce.hpp"

// What xarray's reducing methods share, whatever they are called on.
namespace gpubatch::formula {

/// Those that `dim` names: one, a list, or all for `...` and if it is left out.
std::vector<bool> axes_given(const Call& call, const Value& x);

/// From skipna, min_count, ddof, q and method, with their defaults. It has no axes yet.
Reducing method_reducing(const Call& call, const std::string& name, const Value& x);

/// Follows keep_attrs, and gives a quantile its type and its coordinate.
Value as_method_gives(const Call& call, const Reducing& how, Value result);

/// Puts the axes of a result in the order in which they first appear among the operands.
Value in_order_of(const Call& call, const std::vector<Value>& operands, const Value& result);

/// xarray's dot: the sum of the product over `dim`, or over the axes that several factors have.
Value dot_by_names(const Call& call, std::vector<Value> factors);

}  // namespace gpubatch::formula
