#pragma once

#include <optional>
#include <string_view>

#include "core/arithmetic.hpp"
#include "io/labels.hpp"

namespace gpubatch::io {

enum class Calendar { standard, proleptic, julian, no_leap, all_leap, days_360 };

/// Nanoseconds from the start of 1970 in some calendar.
using Instant = Int128;

struct Date {
  int year, month, day, day_of_year, hour;
};

/// What the numbers of a time axis mean, by its attributes "days since 1850-01-01" and "noleap".
struct TimeScale {
  Calendar calendar;
  Instant unit;
  Instant origin;

  /// A float is taken for the roundest time that its precision allows. Nothing if it is missing, or
  /// over a million years from 1970.
  [[nodiscard]] std::optional<Instant> instant_at(long double time, DType stored) const;
  [[nodiscard]] double time_at(Instant instant) const;
  /// Whether an instant has the same date in both, at least from the Gregorian reform on.
  [[nodiscard]] bool counts_like(const TimeScale& other) const;
  [[nodiscard]] bool has_units_of(const TimeScale& other) const {
    return unit == other.unit && origin == other.origin;
  }
};

/// Whether the units count from a date, even one that cannot be read.
bool counts_from_date(const TextAttributes& attributes);
/// Nothing unless the attributes are those of a time, in a form that has only one meaning.
std::optional<TimeScale> time_scale(const TextAttributes& attributes);

/// The coordinates in the units of `model`, if both are durations and their units differ.
std::optional<Axis> converted_durations(const Axis& axis, const Axis& model);

/// A date with any time of day and zone, as UDUNITS and cftime write it.
std::optional<Instant> parse_instant(std::string_view text, Calendar calendar);
Date date_of(Instant instant, Calendar calendar);
/// The date that a position of a time axis belongs to. If the time is stamped at the end of its
/// period, that is the middle of the period.
std::optional<Date> date_at(const Axis& time, const TimeScale& scale, size_t position);

}  // namespace gpubatch::io
