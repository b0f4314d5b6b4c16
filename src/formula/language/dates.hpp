#pragma once

#include <optional>
#include <string>
#include <utility>

#include "formula/language/builder.hpp"

// Dates and durations are numbers whose attributes say what they count, as in a file. A missing one
// is NaN.
namespace gpubatch::formula {

/// The elements of a small array of dates or durations, in row order, for io/time_axis.hpp.
io::Axis times_now(Builder& builder, const Expression& place, const Value& times);

/// One of io::date_fields(), of any array of dates.
Value date_field(Builder& builder, const Expression& place, const Value& dates,
                 const std::string& field);

/// `.dt`, and its fields with or without it. Nothing for any other attribute.
std::optional<Value> date_attribute(Builder& builder, const Expression& access, const Value& owner);

/// Nothing unless the operation has a meaning of its own for these dates or durations.
std::optional<Value> operate_on_dates(Builder& builder, const Expression& place,
                                      const std::string& sign, const Value& a, const Value& b);

/// CDO's absolute times as counts from a date, since digits have no mean. Other values as they are.
Value as_counted_dates(Builder& builder, const Expression& place, Value value);

/// Whether they are dates, or durations, that must be counted anew before their numbers can meet.
bool need_common_units(const Value& a, const Value& b);
std::pair<Value, Value> in_common_units(Builder& builder, const Expression& place, const Value& a,
                                        const Value& b);

}  // namespace gpubatch::formula
