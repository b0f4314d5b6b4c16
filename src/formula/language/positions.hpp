#pragma once

#include <vector>

#include "formula/language/builder.hpp"
#include "formula/operators/picking.hpp"

// Parts of a value, by their positions along an axis.
namespace gpubatch::formula {

/// Stands for a position that has no value to take.
inline constexpr size_t no_position = SIZE_MAX;

/// Any positions along an axis, in any order and with repeats, and their labels. Only these are
/// read. There must be at least one.
Value picked(Builder& builder, const Expression& place, Value value, size_t axis,
             const io::Positions& positions);
inline Value picked(Builder& builder, const Expression& place, const Value& value, size_t axis,
                    const Lengths& positions) {
  return picked(builder, place, value, axis, positions_from(positions));
}

/// One position, without the axis. Its coordinates become scalar ones, unless they are dropped.
Value picked_one(Builder& builder, const Expression& place, const Value& value, size_t axis,
                 size_t position, bool drops_coordinates = false);

/// With `fill` wherever the list has no_position. The coordinates are missing there.
Value picked_or_filled(Builder& builder, const Expression& place, const Value& value, size_t axis,
                       Lengths positions, const Value& fill);

/// `value` where a vector of truths along `axis` is true, and `fill` elsewhere. As in xarray, NaN
/// makes floats of integers.
Value filled_along(Builder& builder, const Expression& place, const Value& value, size_t axis,
                   Id is_kept, const Value& fill);

/// As Graph::view, but of a small box of a grid only that box is read.
Id view_of_box(Builder& builder, const Value& value, const Lengths& shape,
               std::vector<Along> along);

/// A masked value's node. If coordinates alone decide the mask, a row that it drops is not read,
/// and repeats one that is kept.
Id reading_kept_rows(Builder& builder, const Expression& place, const Value& masked);

}  // namespace gpubatch::formula
