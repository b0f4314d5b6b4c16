#include "io/calendar.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <regex>
#include <tuple>
#include <utility>

#include "core/text.hpp"

namespace gpubatch::io {
namespace {

Instant rounded(Instant instant, Instant step) {
  return floor_div(instant + step / 2, step) * step;
}

std::optional<Calendar> calendar_named(const std::string& name) {
  static const std::map<std::string, Calendar> calendars{
      {"", Calendar::standard},          {"standard", Calendar::standard},
      {"gregorian", Calendar::standard}, {"proleptic_gregorian", Calendar::proleptic},
      {"tai", Calendar::proleptic},      {"julian", Calendar::julian},
      {"noleap", Calendar::no_leap},     {"365_day", Calendar::no_leap},
      {"all_leap", Calendar::all_leap},  {"366_day", Calendar::all_leap},
      {"360_day", Calendar::days_360}};
  const auto found = calendars.find(to_lower(name));
  return found == calendars.end() ? std::nullopt : std::optional(found->second);
}

std::string singular(std::string unit) {
  if (unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
  return unit;
}

std::optional<Instant> length_of(const std::string& unit) {
  static const std::map<std::string, Instant> units{{"common_year", 365 * one_day},
                                                    {"week", 7 * one_day},
                                                    {"day", one_day},
                                                    {"d", one_day},
                                                    {"hour", one_hour},
                                                    {"hr", one_hour},
                                                    {"h", one_hour},
                                                    {"minute", one_minute},
                                                    {"min", one_minute},
                                                    {"second", one_second},
                                                    {"sec", one_second},
                                                    {"s", one_second},
                                                    {"millisecond", millisecond},
                                                    {"millisec", millisecond},
                                                    {"msec", millisecond},
                                                    {"ms", millisecond},
                                                    {"microsecond", microsecond},
                                                    {"microsec", microsecond},
                                                    {"usec", microsecond},
                                                    {"us", microsecond},
                                                    {"nanosecond", 1},
                                                    {"ns", 1}};
  const auto found = units.find(singular(unit));
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

/// Days from 1970. Here every calendar has a year 0.
Int128 day_number(Calendar calendar, int year, int month, int day) {
  constexpr std::array days_before{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const Int128 years = year - 1970;
  if (calendar == Calendar::days_360) return 360 * years + Int128{30} * (month - 1) + day - 1;
  const Int128 without_leaps =
      365 * years + days_before.at(static_cast<size_t>(month - 1)) + day - 1;
  const int last_february = month > 2 ? year : year - 1;
  if (calendar == Calendar::no_leap) return without_leaps;
  if (calendar == Calendar::all_leap) return without_leaps + last_february - 1969;
  const auto leaps_every = [&](int period) {
    return floor_div(last_february, period) - 1969 / period;
  };
  const bool before_reform = std::tuple(year, month, day) < std::tuple(1582, 10, 15);
  constexpr int julian_lag_in_1970 = 13;
  if (calendar == Calendar::julian || (calendar == Calendar::standard && before_reform))
    return without_leaps + leaps_every(4) + julian_lag_in_1970;
  return without_leaps + leaps_every(4) - leaps_every(100) + leaps_every(400);
}

int whole_in(const std::ssub_match& digits, int absent = 0) {
  return digits.matched ? std::stoi(digits) : absent;
}

/// "06:30:00.5 -03:00", "063000z" or "6", from midnight in UTC.
std::optional<Instant> parse_clock(const std::string& text) {
  static const std::regex form(
      R"((?:(\d\d?)(?::(\d\d?)(?::(\d\d?)(\.\d*)?)?)?|(\d\d)(\d\d)(?:(\d\d)(\.\d*)?)?)?)"
      R"((?: *(?:z|utc|gmt))?(?:( *[-+]| +)(\d\d?)(?::?(\d\d))?)?(?: +(?:utc|gmt))?)");
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) return std::nullopt;
  const size_t first = parts[5].matched ? 5 : 1;
  const int hour = whole_in(parts[first]);
  const int minute = whole_in(parts[first + 1]);
  const int second = whole_in(parts[first + 2]);
  const int nanoseconds = std::stoi((parts[first + 3].str() + "0000000000").substr(1, 9));
  const Instant zone = whole_in(parts[10]) * one_hour + whole_in(parts[11]) * one_minute;
  const std::string sign = parts[9];
  // Without a sign, as in "12 30", the second number could as well be the minutes.
  if (hour > 23 || minute > 59 || second > 60 || whole_in(parts[11]) > 59 || zone > 14 * one_hour ||
      (zone != 0 && sign.ends_with(' '))) {
    return std::nullopt;
  }
  return hour * one_hour + minute * one_minute + second * one_second + nanoseconds +
         (sign.ends_with('-') ? zone : -zone);
}

/// The coarsest step of a clock that a float32 cannot tell from `exact`.
Instant rounded_to_precision(Instant exact, float time, Instant unit) {
  const float size = std::abs(time);
  const long double spacing =
      (std::nextafter(size, HUGE_VALF) - size) * static_cast<long double>(unit);
  // A fraction was often worked out in float32 too, and so rounded more than once.
  const long double slack =
      std::max(spacing / 2, time == std::trunc(time) ? 0 : std::min(2 * spacing, 0.25e9L));
  for (const Instant step : clock_steps) {
    const Instant round = rounded(exact, step);
    if (std::abs(static_cast<long double>(round - exact)) <= slack) return round;
  }
  return exact;
}

/// The unit and the date of "days since 1850-01-01". Nothing if the text has another form.
std::optional<std::pair<std::string, std::string>> units_in(std::string_view text) {
  const auto skip_spaces = [&] {
    text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
  };
  const auto next_word = [&] {
    skip_spaces();
    const std::string_view word = text.substr(0, text.find_first_of(" \t"));
    text.remove_prefix(word.size());
    return to_lower(word);
  };
  std::string unit = next_word();
  const std::string word = next_word();
  if (word != "since" && word != "after" && word != "from" && word != "ref" && word != "@")
    return std::nullopt;
  skip_spaces();
  return std::pair(std::move(unit), std::string(text.substr(0, text.find('\n'))));
}

/// What a year counts in CDO's absolute time.
std::optional<Instant> year_in_digits(const std::string& units) {
  if (units == "day as %Y%m%d.%f") return 10'000;
  if (units == "month as %Y%m.%f") return 100;
  return units == "year as %Y.%f" ? std::optional<Instant>(1) : std::nullopt;
}

/// The whole `number` of a scale that is not linear, as an instant. A day that a month lacks is its
/// last if months are counted, and no date if it is spelled out.
std::optional<Instant> start_of_count(const TimeScale& scale, Int128 number) {
  const Calendar calendar = scale.calendar;
  if (scale.counts == TimeScale::Counts::digits) {
    const auto digits = static_cast<int64_t>(scale.unit == 1     ? number * 10'000 + 101
                                             : scale.unit == 100 ? number * 100 + 1
                                                                 : number);
    return parse_instant(fmt::format("{}-{}-{}", digits / 10'000, std::abs(digits) / 100 % 100,
                                     std::abs(digits) % 100),
                         calendar);
  }
  const Int128 first = month_number(scale.origin, calendar);
  const Int128 month = first + number * scale.unit;
  const Instant last_day =
      start_of_month(month + 1, calendar) - one_day + floor_mod(scale.origin, one_day);
  return std::min(start_of_month(month, calendar) + scale.origin - start_of_month(first, calendar),
                  last_day);
}

/// The time from that instant to the next whole number's.
Instant length_of_count(const TimeScale& scale, Int128 number, Instant start) {
  if (scale.counts == TimeScale::Counts::months) return *start_of_count(scale, number + 1) - start;
  if (scale.unit == 10'000) return one_day;
  const Int128 next = month_number(start, scale.calendar) + (scale.unit == 1 ? 12 : 1);
  return start_of_month(next, scale.calendar) - start;
}

std::optional<TimeScale> parse_time_scale(const std::string& units, const std::string& name) {
  const auto calendar = calendar_named(name);
  const auto parts = units_in(units);
  if (const auto year = year_in_digits(units); year && calendar)
    return TimeScale{*calendar, *year, 0, TimeScale::Counts::digits};
  const auto origin = calendar && parts ? parse_instant(parts->second, *calendar) : std::nullopt;
  if (!origin) return std::nullopt;
  if (const auto length = length_of(parts->first)) return TimeScale{*calendar, *length, *origin};
  // UDUNITS has an average month and year, which are seldom what a file means.
  const std::string unit = singular(parts->first);
  const int months = unit == "month" || unit == "mon" ? 1 : unit == "year" || unit == "yr" ? 12 : 0;
  if (months == 0) return std::nullopt;
  if (*calendar == Calendar::days_360 || (months == 12 && *calendar >= Calendar::no_leap)) {
    return TimeScale{*calendar, start_of_month(months, *calendar) - start_of_month(0, *calendar),
                     *origin};
  }
  return TimeScale{*calendar, months, *origin, TimeScale::Counts::months};
}

}  // namespace

std::string calendar_name(Calendar calendar) {
  constexpr std::array names{"standard", "proleptic_gregorian", "julian", "noleap", "all_leap",
                             "360_day"};
  return names.at(static_cast<size_t>(calendar));
}

std::optional<Instant> TimeScale::instant_at(long double time, DType stored) const {
  if (!is_linear()) {
    const long double years = counts == Counts::digits ? time / static_cast<long double>(unit)
                                                       : time * static_cast<long double>(unit) / 12;
    if (!(std::abs(years) < 1e6L)) return std::nullopt;
    const auto whole = static_cast<Int128>(counts == Counts::digits ? time : std::floor(time));
    const auto start = start_of_count(*this, whole);
    if (!start) return std::nullopt;
    const long double part = std::abs(time - static_cast<long double>(whole)) *
                             static_cast<long double>(length_of_count(*this, whole, *start));
    return *start + rounded(std::llround(part), one_second);
  }
  constexpr long double million_years = 3.2e22L;
  if (!(std::abs(time * static_cast<long double>(unit)) < million_years)) return std::nullopt;
  if (!is_float(stored)) {
    if (time == INT64_MIN) return std::nullopt;  // NumPy's NaT
    return origin + static_cast<Int128>(time) * unit;
  }
  const long double whole = std::floor(time);
  const Instant exact = origin + static_cast<Int128>(whole) * unit +
                        std::llround((time - whole) * static_cast<long double>(unit));
  if (stored == DType::float32) return rounded_to_precision(exact, static_cast<float>(time), unit);
  return rounded(exact, resolution());
}

bool TimeScale::is_ambiguous(long double time) const {
  return counts == Counts::months && std::isfinite(time) && time != std::floor(time);
}

double TimeScale::time_at(Instant instant) const {
  if (!is_linear()) {
    const Date date = date_of(instant, calendar);
    const Int128 digits =
        Int128{10'000} * std::abs(date.year) + Int128{100} * date.month + date.day;
    Int128 whole =
        counts == Counts::digits
            ? (date.year < 0 ? -digits : digits) * unit / 10'000
            : floor_div(month_number(instant, calendar) - month_number(origin, calendar), unit);
    if (start_of_count(*this, whole) > instant) --whole;
    const Instant start = start_of_count(*this, whole).value_or(instant);
    const double part = static_cast<double>(instant - start) /
                        static_cast<double>(length_of_count(*this, whole, start));
    return static_cast<double>(whole) + (counts == Counts::digits && whole < 0 ? -part : part);
  }
  return static_cast<double>(static_cast<long double>(instant - origin) /
                             static_cast<long double>(unit));
}

bool TimeScale::counts_like(const TimeScale& other) const {
  return calendar == other.calendar ||
         (calendar <= Calendar::proleptic && other.calendar <= Calendar::proleptic);
}

bool counts_from_date(const TextAttributes& attributes) {
  const std::string units = attribute_of(attributes, "units");
  return units_in(units) || year_in_digits(units);
}

std::optional<TimeScale> time_scale(const TextAttributes& attributes) {
  // Joining asks this many times of each file, and of the first one beside it.
  thread_local std::map<std::pair<std::string, std::string>, std::optional<TimeScale>> recent;
  if (recent.size() > 64) recent.clear();
  const auto [entry, is_new] =
      recent.try_emplace({attribute_of(attributes, "units"), attribute_of(attributes, "calendar")});
  if (is_new) entry->second = parse_time_scale(entry->first.first, entry->first.second);
  return entry->second;
}

std::optional<Instant> duration_unit(const TextAttributes& attributes) {
  return length_of(attribute_of(attributes, "units"));
}

std::optional<Axis> converted_durations(const Axis& axis, const Axis& model) {
  const auto from = duration_unit(axis.attributes);
  const auto to = duration_unit(model.attributes);
  if (!from || !to || from == to || axis.numbers.empty()) return std::nullopt;
  std::vector<double> numbers(axis.length);
  for (size_t i = 0; i < numbers.size(); ++i) {
    numbers[i] = static_cast<double>(axis.number(i) * static_cast<long double>(*from) /
                                     static_cast<long double>(*to));
  }
  Axis converted = axis;
  converted.set_numbers(numbers);
  converted.attributes = model.attributes;
  return converted;
}

std::optional<Instant> parse_instant(std::string_view text, Calendar calendar) {
  // A sign right after the day is left out: to cftime it starts the clock, and to ISO the zone.
  static const std::regex form(
      R"((?:([-+]?\d{1,6})-(\d\d?)(?:-(\d\d?))?|(\d{4})(\d\d)(\d\d)?|(\d{1,4})))"
      R"((?:(?:[t_]| +)(.*?)|z)? *)");
  constexpr size_t longest = 80;
  const std::string lower = to_lower(text);
  std::smatch parts;
  if (text.size() > longest || !std::regex_match(lower, parts, form)) return std::nullopt;
  const size_t first = parts[1].matched ? 1 : 4;
  const int year = whole_in(parts[first], whole_in(parts[7]));
  const int month = whole_in(parts[first + 1], 1);
  const int day = whole_in(parts[first + 2], 1);
  const auto clock = parse_clock(parts[8]);
  const bool is_whole_date = parts[first + 2].matched;
  if (month < 1 || month > 12 || !clock || (*clock != 0 && !is_whole_date)) return std::nullopt;

  const int shift = year < 0 && lacks_year_zero(calendar) ? 1 : 0;
  const Instant midnight = day_number(calendar, year + shift, month, day) * one_day;
  const Date date = date_of(midnight, calendar);
  if (std::tie(date.year, date.month, date.day) != std::tie(year, month, day)) return std::nullopt;
  return midnight + *clock;
}

Date date_of(Instant instant, Calendar calendar) {
  const Int128 days = floor_div(instant, one_day);
  const auto start_of = [&](int year, int month) { return day_number(calendar, year, month, 1); };
  const Int128 days_in_400_years = start_of(2400, 1) - start_of(2000, 1);
  int year = 1970 + static_cast<int>(floor_div(400 * days, days_in_400_years));
  while (start_of(year, 1) > days) --year;
  while (start_of(year + 1, 1) <= days) ++year;
  int month = 12;
  while (start_of(year, month) > days) --month;
  int day = static_cast<int>(days - start_of(year, month)) + 1;
  if (calendar == Calendar::standard && year == 1582 && month == 10 && day > 4)
    day += 10;  // The reform left these out.
  return {year <= 0 && lacks_year_zero(calendar) ? year - 1 : year, month, day,
          static_cast<int>(days - start_of(year, 1)) + 1,
          static_cast<int>((instant - days * one_day) / one_hour)};
}

bool lacks_year_zero(Calendar calendar) {
  return calendar == Calendar::standard || calendar == Calendar::julian;
}

Int128 month_number(Instant instant, Calendar calendar) {
  const Date date = date_of(instant, calendar);
  const int year = date.year < 0 && lacks_year_zero(calendar) ? date.year + 1 : date.year;
  return Int128{12} * year + date.month - 1;
}

Instant start_of_month(Int128 number, Calendar calendar) {
  return one_day * day_number(calendar, static_cast<int>(floor_div(number, 12)),
                              static_cast<int>(floor_mod(number, 12)) + 1, 1);
}

int day_of_week(Instant instant, Calendar calendar) {
  // As in cftime, a calendar of a model begins on a Monday. 1970 began on a Thursday.
  const Instant monday = calendar >= Calendar::no_leap ? start_of_month(0, calendar) : -3 * one_day;
  return static_cast<int>(floor_mod(floor_div(instant - monday, one_day), 7));
}

std::string iso_text(Instant instant, Calendar calendar, std::optional<Instant> step,
                     char separator) {
  const Date date = date_of(instant, calendar);
  std::string text = fmt::format("{}{:04}-{:02}-{:02}", date.year < 0 ? "-" : "",
                                 std::abs(date.year), date.month, date.day);
  const auto shows = [&](Instant unit) { return step.value_or(instant) % unit == 0; };
  if (shows(one_day)) return text;
  const auto clock = static_cast<int64_t>(floor_mod(instant, one_day));
  const int64_t seconds = clock / 1'000'000'000;
  text += fmt::format("{}{:02}:{:02}:{:02}.{:09}", separator, date.hour, seconds / 60 % 60,
                      seconds % 60, clock % 1'000'000'000);
  text.resize(text.size() - (shows(one_second)    ? 10
                             : shows(millisecond) ? 6
                             : shows(microsecond) ? 3
                                                  : 0));
  return text;
}

std::optional<Date> date_at(const Axis& time, const TimeScale& scale, size_t position) {
  const auto stamp = scale.instant_at(time.number(position), time.dtype);
  if (!stamp || scale.is_ambiguous(time.number(position))) return std::nullopt;
  const auto start = time.period_starts.empty()
                         ? stamp
                         : scale.instant_at(time.period_starts[position], DType::float64);
  return date_of(floor_div(*stamp + start.value_or(*stamp), 2), scale.calendar);
}

}  // namespace gpubatch::io
