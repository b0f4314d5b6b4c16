#include "io/time_axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <utility>

#include "core/error.hpp"

namespace gpubatch::io {
namespace {

/// As int64, unless some are missing or too large.
void set_counts(Axis& axis, const std::vector<Int128>& counts) {
  axis.length = counts.size();
  if (std::ranges::all_of(counts, [](Int128 it) { return it > INT64_MIN && it <= INT64_MAX; })) {
    std::vector<int64_t> wholes(counts.size());
    std::ranges::transform(counts, wholes.begin(),
                           [](Int128 it) { return static_cast<int64_t>(it); });
    axis.dtype = DType::int64;
    axis.numbers.assign(reinterpret_cast<const char*>(wholes.data()),
                        wholes.size() * sizeof(int64_t));
    return;
  }
  std::vector<double> reals(counts.size());
  std::ranges::transform(counts, reals.begin(), [](Int128 it) {
    return it == no_instant ? std::nan("") : static_cast<double>(it);
  });
  axis.set_numbers(reals);
}

template <int Date::*member>
Int128 part_of_date(Instant instant, Calendar calendar) {
  return date_of(instant, calendar).*member;
}

Int128 weekday_of(Instant instant, Calendar calendar) { return day_of_week(instant, calendar); }

Int128 days_in_month_of(Instant instant, Calendar calendar) {
  const Int128 month = month_number(instant, calendar);
  return (start_of_month(month + 1, calendar) - start_of_month(month, calendar)) / one_day;
}

using FieldFunction = Int128 (*)(Instant, Calendar);

const std::map<std::string, FieldFunction>& field_functions() {
  static const std::map<std::string, FieldFunction> functions{
      {"year", part_of_date<&Date::year>},
      {"month", part_of_date<&Date::month>},
      {"day", part_of_date<&Date::day>},
      {"hour", part_of_date<&Date::hour>},
      {"dayofyear", part_of_date<&Date::day_of_year>},
      {"day_of_year", part_of_date<&Date::day_of_year>},
      {"minute", [](Instant it, Calendar) { return floor_mod(it, one_hour) / one_minute; }},
      {"second", [](Instant it, Calendar) { return floor_mod(it, one_minute) / one_second; }},
      {"dayofweek", weekday_of},
      {"day_of_week", weekday_of},
      {"weekday", weekday_of},
      {"days_in_month", days_in_month_of},
      {"daysinmonth", days_in_month_of},
      {"quarter",
       [](Instant it, Calendar in) { return floor_mod(month_number(it, in), 12) / 3 + 1; }},
      {"season",
       [](Instant it, Calendar in) { return floor_mod(month_number(it, in) + 1, 12) / 3; }},
      {"date", [](Instant it, Calendar) { return it - floor_mod(it, one_day); }}};
  return functions;
}

}  // namespace

TimeScale required_time_scale(const std::string& name, const TextAttributes& attributes) {
  if (const auto scale = time_scale(attributes)) return *scale;
  throw InputError(fmt::format(
      "{} is not a time in a known calendar: its units are '{}', and not like 'days since "
      "1850-01-01'",
      name.empty() ? "this" : name, attribute_of(attributes, "units")));
}

std::vector<Instant> instants_of(const Axis& time) {
  const auto unit = duration_unit(time.attributes);
  const TimeScale scale = unit ? TimeScale{Calendar::proleptic, *unit, 0}
                               : required_time_scale(time.name, time.attributes);
  if (time.numbers.empty() && time.length > 0)
    throw InputError(
        fmt::format("{} has more times than the {} that are held, or they cannot be read",
                    time.name, most_coordinates));
  std::vector<Instant> instants(time.length);
  for (size_t i = 0; i < instants.size(); ++i) {
    const long double number = time.number(i);
    instants[i] = scale.instant_at(number, time.dtype).value_or(no_instant);
    const bool is_missing = std::isnan(number) || number == INT64_MIN;
    if (scale.is_ambiguous(number) || (instants[i] == no_instant && !is_missing)) {
      throw InputError(
          fmt::format("{} has the value {}, which is no date in '{}'{}", time.name, time.shown(i),
                      attribute_of(time.attributes, "units"),
                      scale.is_ambiguous(number)
                          ? "; months and years differ in length, so only whole ones count"
                          : ""));
    }
  }
  return instants;
}

std::vector<Instant> nominal_instants_of(const Axis& time) {
  std::vector<Instant> instants = instants_of(time);
  if (time.period_starts.empty()) return instants;
  const TimeScale scale = required_time_scale(time.name, time.attributes);
  for (size_t i = 0; i < instants.size(); ++i) {
    if (const auto start = scale.instant_at(time.period_starts[i], DType::float64))
      instants[i] = floor_div(instants[i] + *start, 2);
  }
  return instants;
}

Instant common_step(const std::vector<Instant>& lengths, Instant step) {
  for (Instant length : lengths) {
    if (length == no_instant) continue;
    // std::gcd takes no integers of 128 bits.
    for (length = floor_mod(length, step); length != 0;)
      step = std::exchange(length, step % length);
  }
  return step;
}

std::pair<Instant, std::string> unit_dividing(Instant length) {
  for (const char* name : {"days", "hours", "minutes", "seconds", "milliseconds", "microseconds"}) {
    const Instant unit = duration_unit({{"units", name}}).value();
    if (length % unit == 0) return {unit, name};
  }
  return {1, "nanoseconds"};
}

std::string time_units(const std::string& unit, Instant origin, Calendar calendar) {
  return fmt::format("{} since {}", unit, iso_text(origin, calendar, {}, ' '));
}

Axis time_axis_of(const std::vector<Instant>& instants, const Axis& model) {
  const TimeScale scale = required_time_scale(model.name, model.attributes);
  std::vector<Int128> counts = instants;
  for (Int128& count : counts) count -= count == no_instant ? 0 : scale.origin;
  Axis axis{.name = model.name, .attributes = model.attributes};
  Instant unit = scale.unit;
  if (!scale.is_linear() || common_step(counts, unit) != unit) {
    const auto [length, name] = unit_dividing(common_step(counts));
    unit = length;
    axis.attributes["units"] = time_units(name, scale.origin, scale.calendar);
  }
  for (Int128& count : counts) count /= count == no_instant ? 1 : unit;
  set_counts(axis, counts);
  return axis;
}

std::vector<std::string> iso_texts(const Axis& time, char separator) {
  const Calendar calendar = required_time_scale(time.name, time.attributes).calendar;
  const std::vector<Instant> instants = instants_of(time);
  const Instant step = common_step(instants);
  std::vector<std::string> texts(instants.size());
  std::ranges::transform(instants, texts.begin(), [&](Instant instant) {
    return instant == no_instant ? "" : iso_text(instant, calendar, step, separator);
  });
  return texts;
}

const std::vector<std::string>& date_fields() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> all;
    for (const auto& entry : field_functions()) all.push_back(entry.first);
    return all;
  }();
  return names;
}

Axis field_of(const Axis& time, const std::string& field) {
  const Calendar calendar = required_time_scale(time.name, time.attributes).calendar;
  const FieldFunction function = field_functions().at(field);
  std::vector<Int128> values = nominal_instants_of(time);
  for (Int128& value : values) value = value == no_instant ? value : function(value, calendar);
  Axis axis = field == "date" ? time_axis_of(values, time) : Axis{.length = values.size()};
  axis.name = field;
  if (field == "season") {
    constexpr std::array seasons{"DJF", "MAM", "JJA", "SON"};
    for (const Int128 value : values)
      axis.texts.emplace_back(value == no_instant ? "" : seasons.at(static_cast<size_t>(value)));
  } else if (field != "date") {
    set_counts(axis, values);
  }
  return axis;
}

}  // namespace gpubatch::io
