// NumPy's functions that give an array its axes, and work out no value.

#include <fmt/format.h>

#include <algorithm>
#include <numeric>
#include <set>

#include "formula/language/call.hpp"

namespace gpubatch::formula {
namespace {

std::vector<size_t> axes_in_order(const Value& value) {
  std::vector<size_t> order(value.axes.size());
  std::iota(order.begin(), order.end(), 0);
  return order;
}

Value transpose(const Call& call) {
  const Value x = call.value("a");
  std::vector<size_t> order;
  for (const Expression* axis : call.items("axes")) order.push_back(call.axis_of(*axis, x));
  if (order.empty()) {
    order = axes_in_order(x);
    std::ranges::reverse(order);
  }
  if (!std::ranges::is_permutation(order, axes_in_order(x)))
    call.refuse("axes", fmt::format("give each axis of the shape {} once", x.shape_text()));
  return call.builder.transposed(call.expression, x, order);
}

Value swapaxes(const Call& call) {
  const Value x = call.value("a");
  std::vector<size_t> order = axes_in_order(x);
  std::swap(order[call.axis("axis1", x)], order[call.axis("axis2", x)]);
  return call.builder.transposed(call.expression, x, order);
}

Value moveaxis(const Call& call) {
  const Value x = call.value("a");
  const size_t source = call.axis("source", x);
  std::vector<size_t> order = axes_in_order(x);
  std::erase(order, source);
  order.insert(order.begin() + narrow<std::ptrdiff_t>(call.axis("destination", x)), source);
  return call.builder.transposed(call.expression, x, order);
}

/// The axes at either end that keep their lengths keep their labels.
Value reshaped(const Call& call, Value x, const Lengths& shape) {
  const Lengths old = x.lengths();
  std::vector<Dimension> axes;
  for (const size_t length : shape) axes.push_back({length});
  const auto front = std::ranges::mismatch(old, shape).in1 - old.begin();
  const auto back = std::min(
      std::mismatch(old.rbegin(), old.rend(), shape.rbegin(), shape.rend()).first - old.rbegin(),
      std::min(std::ssize(old), std::ssize(shape)) - front);
  std::copy_n(x.axes.begin(), front, axes.begin());
  std::copy_n(x.axes.rbegin(), back, axes.rbegin());
  for (auto axis = x.axes.begin() + front; axis != x.axes.end() - back; ++axis) {
    call.builder.at(call.expression, [&] { axis->require_stored_order(); });
    for (auto made = axes.begin() + front; made != axes.end() - back; ++made)
      made->is_known &= axis->is_known;
  }
  x.axes = std::move(axes);
  x.node = call.graph.reshape(x.node, shape);
  x.coordinates = nullptr;
  return x;
}

Value reshape(const Call& call) {
  Value x = call.value("a");
  std::vector<int64_t> asked;
  for (const Expression* length : call.items("shape")) {
    const Value given = call.builder.build(*length);
    // A length that awaits keys is known when the formula is built again.
    if (call.graph[given.node].is_provisional)
      return Value::awaited(call.graph, x, call.items("shape").size());
    asked.push_back(call.builder.whole_constant(*length, given));
  }
  if (x.mask && (x.mask_is_flat || asked.empty() || asked[0] != -1 ||
                 std::accumulate(asked.begin() + 1, asked.end(), 1.0, std::multiplies()) !=
                     static_cast<double>(elements_in(x.lengths(), 1))))
    x = call.builder.unmasked(call.expression, x);
  if (!std::ranges::all_of(x.axes, &Dimension::is_known))
    return Value::awaited(call.graph, x, asked.size());

  const size_t elements = elements_in(x.lengths());
  Lengths shape;
  for (const int64_t length : asked) {
    if (length < -1 || length == 0 || std::ranges::count(asked, -1) > 1)
      call.refuse("shape", "a length is at least 1, and just one may be -1");
    shape.push_back(static_cast<size_t>(std::abs(length)));
  }
  size_t given = 0;
  call.builder.at(call["shape"], [&] { given = Shape(shape).elements(); });
  if (const auto rest = std::ranges::find(asked, -1); rest != asked.end())
    given *= shape[static_cast<size_t>(rest - asked.begin())] = elements / given;
  if (given != elements) {
    call.refuse("shape", fmt::format("the shape {} has {} values, which do not fill this one",
                                     x.shape_text(), elements));
  }
  return reshaped(call, x, shape);
}

Value ravel(const Call& call) {
  const Value x = call.builder.unmasked(call.expression, call.value("a"));
  return reshaped(call, x, {elements_in(x.lengths())});
}

Value flip(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.value("m"));
  std::vector<Along> along;
  for (const size_t axis : axes_in_order(x)) along.push_back({axis, 0, 1});
  std::vector<size_t> flipped = call.has("axis") ? std::vector<size_t>{} : axes_in_order(x);
  for (const Expression* axis : call.items("axis")) flipped.push_back(call.axis_of(*axis, x));
  for (const size_t axis : flipped) {
    const size_t length = x.axes[axis].length;
    if (along[axis].step < 0) call.refuse("axis", "an axis is given twice");
    along[axis] = {axis, narrow<int64_t>(length) - 1, -1};
    call.builder.at(call.expression,
                    [&] { x.axes[axis] = x.axes[axis].sliced(along[axis], length); });
  }
  x.node = call.graph.view(x.node, x.lengths(), along);
  x.coordinates = nullptr;
  return x;
}

Value squeeze(const Call& call) {
  Value x = call.builder.unmasked(call.expression, call.value("a"));
  if (!std::ranges::all_of(x.axes, &Dimension::is_known) && !call.has("axis"))
    call.refuse("a", "give axis, since a length here depends on the data");
  std::set<size_t> dropped;
  for (const Expression* axis : call.items("axis")) dropped.insert(call.axis_of(*axis, x));
  for (size_t axis = x.axes.size(); axis-- > 0;) {
    if (call.has("axis") ? !dropped.contains(axis) : x.axes[axis].length != 1) continue;
    if (!x.axes[axis].is_known)
      return Value::awaited(call.graph, x, x.axes.size() - dropped.size());
    if (x.axes[axis].length != 1)
      call.refuse("axis", fmt::format("the axis {} does not have the length 1", axis));
    x.axes.erase(x.axes.begin() + narrow<std::ptrdiff_t>(axis));
  }
  x.node = call.graph.reshape(x.node, x.lengths());
  x.coordinates = nullptr;
  return x;
}

Value expand_dims(const Call& call) {
  Value x = call.value("a");
  const size_t axis = call.axis("axis", {.axes = std::vector<Dimension>(x.axes.size() + 1)});
  if (axis == 0 || x.mask_is_flat) x = call.builder.unmasked(call.expression, x);
  x.axes.emplace(x.axes.begin() + narrow<std::ptrdiff_t>(std::min(axis, x.axes.size())));
  x.node = call.graph.reshape(x.node, x.lengths());
  x.coordinates = nullptr;
  return x;
}

/// zeros(), ones() and full().
Value filled(const Call& call) {
  const std::string& name = call.expression.text;
  Value x =
      name == "full" ? call.value("fill_value") : call.builder.constant(name == "ones" ? 1.0 : 0.0);
  if (!x.axes.empty() || x.type == Value::Type::text)
    call.refuse("fill_value", "this must be one number");
  x.is_weak = false;
  for (const Expression* length : call.items("shape")) {
    const Value given = call.builder.build(*length);
    if (call.graph[given.node].is_provisional)
      return Value::awaited(call.graph, x, call.items("shape").size());
    const int64_t count = call.builder.whole_constant(*length, given);
    if (count < 1) call.builder.refuse(*length, "a length must be at least 1");
    x.axes.push_back({static_cast<size_t>(count)});
  }
  x.node = call.graph.view(x.node, x.lengths(), {});
  return x;
}

const Function filled_function({"zeros", "ones"}, {"shape"}, 1, filled);
const Function full_function({"full"}, {"shape", "fill_value"}, 2, filled, true);
const Function squeeze_function({"squeeze"}, {"a", "axis"}, 1, squeeze, true);
const Function expand_function({"expand_dims"}, {"a", "axis"}, 2, expand_dims, true);
const Function transpose_function({"transpose"}, {"a", "*axes"}, 1, transpose, true);
const Function swapaxes_function({"swapaxes"}, {"a", "axis1", "axis2"}, 3, swapaxes, true);
const Function moveaxis_function({"moveaxis"}, {"a", "source", "destination"}, 3, moveaxis, true);
const Function reshape_function({"reshape"}, {"a", "*shape"}, 2, reshape, true);
const Function ravel_function({"ravel", "flatten"}, {"a"}, 1, ravel, true);
const Function flip_function({"flip"}, {"m", "axis"}, 1, flip, true);

}  // namespace
}  // namespace gpubatch::formula
