#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formula/language/builder.hpp"

// The coordinates of a value: those of its axes, auxiliary ones, scalars and those of several axes.
namespace gpubatch::formula {

/// Any of those, as a value with the coordinate's own axes. An axis without labels counts from 0.
std::optional<Value> coordinate_named(Builder& builder, const Value& owner,
                                      const std::string& name);
/// Refuses the name of a coordinate that the files have, and whose values are not held.
void require_held(const Builder& builder, const Expression& name, const Value& owner);
/// The labels of each axis, which may be empty.
std::vector<io::Axis> labels_of_axes(const Value& value);

/// `owner["name"]`: a coordinate, a column, a part of a record, or one of `sizes`.
Value part_named(Builder& builder, const Expression& owner, const Expression& name);
Value member_named(const Builder& builder, const Expression& name, const Value& record);

/// Before an axis is dropped at one position: its coordinates there become scalars, and those of
/// several axes lose this one.
void keep_point(Value& value, size_t axis, size_t position);

/// With an axis of length 1 at that place. A scalar coordinate of its name becomes its label.
Value with_new_axis(Graph& graph, Value value, size_t place, const std::string& name);

/// Gives `ours` the coordinates that only `theirs` has, and takes away those in which they differ.
void merge_coordinates(Dimension& ours, const Dimension& theirs);
/// The scalar coordinates on which the values agree, and that no coordinate of `axes` replaces.
std::vector<io::Axis> common_scalars(const std::vector<const Value*>& values,
                                     const std::vector<Dimension>& axes);

/// Without the axes that only shape a coordinate, as the last one of t.lat does.
Value without_padding(Graph& graph, Value value);
/// As a plain array of NumPy's.
Value without_labels(Graph& graph, Value value);

}  // namespace gpubatch::formula
