#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "io/labels.hpp"

namespace gpubatch::io {

enum class Calendar { standard, proleptic, julian, no_leap, all_leap, days_360 };

/// As CF has it.
std::string calendar_name(Calendar calendar);

/// Nanoseconds from the start of 1970 in some calendar.
using Instant = Int128;

inline constexpr Instant microsecond = 1000;
inline constexpr Instant millisecond = 1000 * microsecond;
inline constexpr Instant one_second = 1000 * millisecond;
inline constexpr Instant one_minute = 60 * one_second;
inline constexpr Instant one_hour = 60 * one_minute;
inline constexpr Instant one_day = 24 * one_hour;

/// The steps of a clock, from the coarsest, to which a float32 time is rounded.
inline constexpr std::initializer_list<Instant> clock_steps{
    one_day,    one_hour,   30 * one_minute, 10 * one_minute, 5 * one_minute,
    one_minute, one_second, millisecond,     microsecond};

inline Int128 floor_div(Int128 number, Int128 divisor) {
  return number / divisor - (number % divisor < 0 ? 1 : 0);
}
inline Int128 floor_mod(Int128 number, Int128 divisor) {
  return number - floor_div(number, divisor) * divisor;
}

struct Date {
  int year, month, day, day_of_year, hour;
};

/// What the numbers of a time axis mean, by its attributes "days since 1850-01-01" and "noleap".
struct TimeScale {
  enum class Counts {
    units,   ///< all of one length
    months,  ///< of the calendar, `unit` of them at a time
    digits,  ///< CDO's absolute time, 20000116.5, in which a year counts `unit`
  };

  Calendar calendar;
  Instant unit;
  Instant origin;
  Counts counts = Counts::units;

  [[nodiscard]] bool is_linear() const { return counts == Counts::units; }
  /// A part of a month has a place among the other times, but programs disagree on its date.
  [[nodiscard]] bool is_ambiguous(long double time) const;
  /// Even in float64, a share of a day is seldom exactly the hour that was meant, so it is rounded
  /// to this.
  [[nodiscard]] Instant resolution() const {
    return unit >= one_minute ? millisecond : unit >= millisecond ? microsecond : 1;
  }

  /// A float is taken for the roundest time that its precision allows. Nothing if it is missing, or
  /// over a million years from 1970.
  [[nodiscard]] std::optional<Instant> instant_at(long double time, DType stored) const;
  [[nodiscard]] double time_at(Instant instant) const;
  /// Whether an instant has the same date in both, at least from the Gregorian reform on.
  [[nodiscard]] bool counts_like(const TimeScale& other) const;
  [[nodiscard]] bool has_units_of(const TimeScale& other) const {
    return unit == other.unit && origin == other.origin && counts == other.counts;
  }
};

/// Whether the units count from a date, even one that cannot be read.
bool counts_from_date(const TextAttributes& attributes);
/// Nothing unless the attributes are those of a time, in a form that has only one meaning.
std::optional<TimeScale> time_scale(const TextAttributes& attributes);

/// The length of the unit of a duration, such as "hours".
std::optional<Instant> duration_unit(const TextAttributes& attributes);
/// The coordinates in the units of `model`, if both are durations and their units differ.
std::optional<Axis> converted_durations(const Axis& axis, const Axis& model);

/// A date with any time of day and zone, as UDUNITS and cftime write it.
std::optional<Instant> parse_instant(std::string_view text, Calendar calendar);
Date date_of(Instant instant, Calendar calendar);
/// Whether the year before 1 is -1.
bool lacks_year_zero(Calendar calendar);
/// Months are numbered from January of the year before 1.
Int128 month_number(Instant instant, Calendar calendar);
Instant start_of_month(Int128 number, Calendar calendar);
/// Monday is 0.
int day_of_week(Instant instant, Calendar calendar);
/// "2003-06-15T12:00:00", with as much of the clock as shows multiples of `step`: none for days.
/// By default, it has as much as this instant needs.
std::string iso_text(Instant instant, Calendar calendar, std::optional<Instant> step = {},
                     char separator = 'T');
/// The date that a position of a time axis belongs to. If the time is stamped at the end of its
/// period, that is the middle of the period.
std::optional<Date> date_at(const Axis& time, const TimeScale& scale, size_t position);

}  // namespace gpubatch::io
