#pragma once

#include <optional>

#include "io/labels.hpp"

namespace gpubatch::io {

struct Date {
  int year, month, day, day_of_year, hour;
};

/// What the numbers of a time axis mean, by its attributes "days since 1850-01-01" and "noleap".
struct TimeScale {
  enum class Calendar { standard, proleptic, julian, no_leap, all_leap, days_360 };

  Calendar calendar;
  long double unit_seconds;
  long double origin_seconds;  ///< from a start that is the same for the whole calendar

  [[nodiscard]] long double seconds(long double time) const {
    return origin_seconds + time * unit_seconds;
  }
  /// Nothing unless it is from the year 0 to 30000.
  [[nodiscard]] std::optional<Date> date_at(long double time) const;
  /// Whether a date is as many seconds from the start in both.
  [[nodiscard]] bool counts_like(const TimeScale& other) const;
};

/// Nothing unless the attributes are those of a time.
std::optional<TimeScale> time_scale(const TextAttributes& attributes);

}  // namespace gpubatch::io
