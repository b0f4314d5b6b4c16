#pragma once

#include <string>
#include <utility>
#include <vector>

#include "io/calendar.hpp"

// Coordinates as dates or durations. These throw InputError, naming the axis, if they are not.
namespace gpubatch::io {

/// Stands for a missing date or duration. It is less than any other.
inline constexpr Instant no_instant = -(Instant{1} << 120);

TimeScale required_time_scale(const std::string& name, const TextAttributes& attributes);

/// The times as they are stamped, or the lengths of durations.
std::vector<Instant> instants_of(const Axis& time);
/// The same, but a mean that is stamped at the end of its period has the middle of the period.
/// These say which day, month or year a position belongs to.
std::vector<Instant> nominal_instants_of(const Axis& time);

/// The greatest length that divides `step` and all those that are not missing.
Instant common_step(const std::vector<Instant>& lengths, Instant step = one_day);
/// The longest of days, hours and so on that divides a length, and its name.
std::pair<Instant, std::string> unit_dividing(Instant length);
/// "hours since 1850-01-01".
std::string time_units(const std::string& unit, Instant origin, Calendar calendar);

/// With the name, calendar and attributes of `model`, and its units if those keep the times whole.
Axis time_axis_of(const std::vector<Instant>& instants, const Axis& model);

/// The stamps, all with as much of the clock as any needs. A missing one is empty.
std::vector<std::string> iso_texts(const Axis& time, char separator = 'T');

/// "year", "month", "season", "days_in_month" and the others of xarray's `.dt`.
const std::vector<std::string>& date_fields();
/// That field of each position, under its name. They are int64, or float64 if some are missing. A
/// season is text, and a date is a time.
Axis field_of(const Axis& time, const std::string& field);

}  // namespace gpubatch::io
