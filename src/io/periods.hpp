#pragma once

#include <optional>
#include <string>
#include <vector>

#include "io/calendar.hpp"

// Spans of time as pandas writes them: partial dates, and the bins of a frequency.
namespace gpubatch::io {

/// From `start` up to, but not including, `end`.
struct Period {
  Instant start;
  Instant end;

  [[nodiscard]] bool contains(Instant instant) const { return start <= instant && instant < end; }
};

/// The year, month, day, hour and so on that "2003", "2003-06" or "2003-06-15T12" names. Throws
/// InputError unless the calendar has it.
Period parse_period(const std::string& text, Calendar calendar);
/// Whether xarray takes that text for one label, and so drops the axis. It does where the times are
/// NumPy's, and are no finer than the text.
bool is_one_label(const Period& period, const Axis& time);

/// "6h", "-90min" or "2 days". Throws InputError.
Instant parse_duration(const std::string& text);

struct Frequency {
  enum class Kind { fixed, week, month_start, month_end };

  Kind kind;
  Instant length;  ///< Of a fixed one. Else the months between anchors: 1, 3 or 12, or 1 for weeks.
  int multiple = 1;  ///< of anchors
  int anchor = 0;    ///< A day of the week or a month, from 0, in which an edge lies.
};

/// "6h", "1h30min", "D", "W-MON", "3MS", "QS-DEC", "YE-JUN", or the older "H", "M", "AS". Throws
/// InputError.
Frequency parse_frequency(const std::string& text);

/// The arguments of resample(). Those that are empty have xarray's defaults.
struct Resampling {
  std::string frequency;
  std::string closed{};  ///< "left" or "right"
  std::string label{};
  std::string origin{};  ///< "start_day", "start", "epoch" or a date
  std::string offset{};  ///< such as "6h"
};

struct TimeBins {
  Axis labels;  ///< Of every bin from the first time to the last, empty ones too.
  std::vector<size_t> of_positions;  ///< `labels.length` for a missing time.
};

/// The times may be in any order. Throws InputError.
TimeBins time_bins(const Axis& time, const Resampling& how);

}  // namespace gpubatch::io
