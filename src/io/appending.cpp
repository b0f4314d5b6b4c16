#include "io/appending.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "io/calendar.hpp"
#include "io/digest.hpp"
#include "io/matching.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::io {
namespace {

/// Before the reform, the standard calendar and the proleptic one give a day different dates.
bool begins_before_reform(const Axis& axis, const TimeScale& scale) {
  if (axis.numbers.empty()) return false;
  const auto first =
      scale.instant_at(std::min(axis.number(0), axis.number(axis.length - 1)), axis.dtype);
  return first && first < parse_instant("1582-10-15", Calendar::standard);
}

bool are_joinable(const Axis& axis, const Axis& more) try {
  require_joinable("", axis, "", more);
  return axis.has_own_labels() && more.has_own_labels();
} catch (const Disagreement&) {
  return false;
}

/// The numbers as float64, and times in the units of `model`.
Axis converted(const Axis& axis, const Axis& model) {
  const auto from = time_scale(axis.attributes);
  const auto to = time_scale(model.attributes);
  const auto convert = [&](long double number, DType dtype) {
    if (!from || !to) return static_cast<double>(number);
    const auto instant = from->instant_at(number, dtype);
    return instant ? to->time_at(*instant) : std::nan("");
  };
  std::vector<double> numbers(axis.length);
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = convert(axis.number(i), axis.dtype);
  Axis wide = axis;
  wide.set_numbers(numbers);
  wide.attributes = model.attributes;
  for (double& start : wide.period_starts) start = convert(start, DType::float64);
  for (double& end : wide.bounds) end = convert(end, DType::float64);
  return wide;
}

void append_numbers(Axis& axis, const Axis& more) {
  const auto ours = time_scale(axis.attributes);
  const auto theirs = time_scale(more.attributes);
  if (ours && theirs && !ours->is_linear() && !ours->has_units_of(*theirs)) {
    // The other's times may fall within these months.
    Axis days{.attributes = axis.attributes};
    days.attributes["units"] = time_units("days", ours->origin, ours->calendar);
    axis = converted(axis, days);
    return append_numbers(axis, more);
  }
  if (axis.dtype != more.dtype || (ours && theirs && !ours->has_units_of(*theirs))) {
    if (axis.dtype != DType::float64) axis = converted(axis, axis);
    return append_numbers(axis, converted(more, axis));
  }
  axis.numbers += more.numbers;
  axis.bounds.insert(axis.bounds.end(), more.bounds.begin(), more.bounds.end());
  if (axis.bounds.size() != 2 * (axis.length + more.length)) axis.bounds.clear();
  if (axis.period_starts.empty() && more.period_starts.empty()) return;
  axis.period_starts.resize(axis.length, std::nan(""));
  axis.period_starts.insert(axis.period_starts.end(), more.period_starts.begin(),
                            more.period_starts.end());
  axis.period_starts.resize(axis.length + more.length, std::nan(""));
}

}  // namespace

void require_joinable(const std::string& left, const Axis& axis, const std::string& right,
                      const Axis& more) {
  if (!axis.has_own_labels() || !more.has_own_labels()) return;
  const std::string ours = fmt::format("{}'s {}", left, axis.name);
  const std::string theirs = fmt::format("{}'s {}", right, more.name);
  if (axis.has_coordinates() && more.has_coordinates() && axis.texts.empty() != more.texts.empty())
    throw Disagreement(ours, axis.shown(0), theirs, more.shown(0));
  require_convertible_units(ours, axis.attributes, theirs, more.attributes);
  if (counts_from_date(axis.attributes) != counts_from_date(more.attributes))
    throw Disagreement::in_attribute("units", ours, axis.attributes, theirs, more.attributes);
  const auto time = time_scale(axis.attributes);
  const auto more_time = time_scale(more.attributes);
  if (time && more_time && time->calendar != more_time->calendar &&
      (begins_before_reform(axis, *time) || begins_before_reform(more, *more_time))) {
    throw Disagreement::in_attribute("calendar", ours, axis.attributes, theirs, more.attributes);
  }
}

void append_axis(Axis& axis, const Axis& more) {
  if (axis.length == 0) {
    axis = more;
    return;
  }
  for (const GridAxis& grid : axis.grids) axis.omitted.push_back(grid.name);
  axis.grids.clear();
  std::erase_if(axis.auxiliary, [&](const Axis& ours) {
    const Axis* theirs = find_named(more.auxiliary, ours.name);
    return theirs == nullptr || !are_joinable(ours, *theirs);
  });
  for (Axis& ours : axis.auxiliary) append_axis(ours, *find_named(more.auxiliary, ours.name));

  if (!are_joinable(axis, more)) {
    axis = {.length = axis.length, .name = axis.name, .auxiliary = std::move(axis.auxiliary)};
  } else if (axis.digest || more.digest) {
    abridge(axis);
    extend(axis.digest, more);
  } else if (axis.texts.empty()) {
    append_numbers(axis, more);
  } else {
    axis.texts.insert(axis.texts.end(), more.texts.begin(), more.texts.end());
  }
  axis.length += more.length;
}

}  // namespace gpubatch::io
