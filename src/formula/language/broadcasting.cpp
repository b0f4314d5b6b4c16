// Where values meet: NumPy's broadcasting and its promotion of types.

#include <fmt/format.h>

#include <algorithm>

#include "formula/language/builder.hpp"
#include "formula/language/coordinates.hpp"

namespace gpubatch::formula {
namespace {

/// NumPy 2's rule: a Python number counts only by its kind, after the arrays have met.
DType promoted(const std::vector<const Value*>& values) {
  std::optional<DType> strong;
  std::optional<DType> weak;
  for (const Value* value : values) {
    std::optional<DType>& dtype = value->is_weak ? weak : strong;
    dtype = common_type(dtype.value_or(value->dtype), value->dtype);
  }
  if (!strong || !weak) return strong ? *strong : *weak;
  return *strong == DType::boolean || (is_float(*weak) && !is_float(*strong)) ? *weak : *strong;
}

/// An axis of length 1 broadcasts whatever it is called.
std::string name_of(const Dimension& axis) {
  return axis.labels && axis.length > 1 ? axis.labels->name : "";
}

/// Whether an axis would meet one by position, and another of the same value by name.
bool is_named_elsewhere(const Dimension& axis, const Dimension& met, const Value& owner_of_met) {
  const std::string name = name_of(axis);
  return !name.empty() && !name_of(met).empty() && name != name_of(met) &&
         std::ranges::count(owner_of_met.axes, name, name_of) > 0;
}

/// The axis that `whole` has twice because `part` is a coordinate of an array of other axes, or "".
std::string repeated_by_padding(const Value& part, const Value& whole) {
  if (std::ranges::none_of(part.axes, &Dimension::is_padding)) return "";
  for (const Dimension& axis : part.axes) {
    std::string name = name_of(axis);
    if (!name.empty() && std::ranges::count(whole.axes, name, name_of) >
                             std::ranges::count(part.axes, name, name_of))
      return name;
  }
  return "";
}

}  // namespace

Value Builder::broadcast(Place place, const std::vector<const Value*>& values) {
  Value whole{.type = values[0]->type, .dtype = promoted(values), .is_weak = true};
  for (const Value* value : values) {
    if (value->axes.size() > whole.axes.size()) whole.axes.resize(value->axes.size());
    if (value->mask)
      std::tie(whole.mask, whole.mask_is_flat) = std::tie(value->mask, value->mask_is_flat);
  }
  const auto refuse_shapes = [&](const std::string& more = "") {
    std::string shapes;
    for (const Value* value : values)
      shapes += (shapes.empty() ? "" : " and ") + value->shape_text();
    refuse(place, fmt::format("the shapes {} do not broadcast{}", shapes, more));
  };
  for (const Value* value : values) {
    const size_t first = whole.axes.size() - value->axes.size();
    const bool has_rows =
        first == 0 && !value->axes.empty() && (value->axes[0].length != 1 || value->mask);
    const bool is_like_the_masked =
        value->mask ? value->mask == whole.mask && first == 0
                    : !has_rows && (!whole.mask_is_flat || elements_in(value->lengths()) == 1);
    if (whole.mask && !is_like_the_masked) refuse_shapes("; give both the same mask");
    for (size_t i = 0; i < value->axes.size(); ++i) {
      Dimension& ours = whole.axes[first + i];
      const Dimension& theirs = value->axes[i];
      const bool are_crossed =
          is_named_elsewhere(theirs, ours, whole) || is_named_elsewhere(ours, theirs, *value);
      if (are_crossed && !context_.ignores_labels) {
        refuse(place, fmt::format("the axis {} would meet the axis {}; None adds an axis, as in "
                                  "w[:, None], and --ignore-labels combines by position",
                                  ours.labels->name, theirs.labels->name));
      }
      if (!context_.ignores_labels) at(place, [&] { ours = meet(ours, theirs); });
      if (ours.starts.empty() && ours.unsliced->has_coordinates()) {
        warnings.insert(fmt::format("slices of unlike steps meet, and what they give has no {}",
                                    ours.labels->name.empty() ? "labels" : ours.labels->name));
      }
      if (ours.length == theirs.length) merge_coordinates(ours, theirs);
      if (theirs.length == 1 && (ours.length != 1 || !ours.says_nothing())) continue;
      if (ours.length != 1 && ours.length != theirs.length && ours.is_known && theirs.is_known) {
        const std::string why = unlike_labels(ours, theirs);
        refuse_shapes(why.empty() ? "" : ": " + why);
      }
      if (ours.length == 1 || (ours.is_known && (!theirs.is_known || ours.says_nothing())))
        ours = theirs;
    }
    whole.type = std::max(whole.type, value->type);
    whole.is_weak &= value->is_weak;
    whole.rows_are_vectors |= value->rows_are_vectors;
    whole.has_nulls |= value->has_nulls && !value->axes.empty();
    whole.library = std::max(whole.library, value->library);
  }
  for (const Value* value : values) {
    if (const std::string name = repeated_by_padding(*value, whole);
        !name.empty() && !context_.ignores_labels) {
      refuse(place,
             fmt::format("the result would have the axis {0} twice; take the coordinate from the "
                         "value that it meets, as in z * z.{0}, or give --ignore-labels",
                         name));
    }
  }
  for (size_t back = 1; back <= whole.axes.size(); ++back) {
    whole.axes[whole.axes.size() - back].is_padding =
        std::ranges::all_of(values, [&](const Value* value) {
          return back > value->axes.size() || value->axes[value->axes.size() - back].is_padding;
        });
  }
  whole.scalars = common_scalars(values, whole.axes);
  // A uint64 and a signed integer meet as float64.
  if (is_float(whole.dtype)) whole.type = std::max(whole.type, Type::real);
  return whole;
}

}  // namespace gpubatch::formula
