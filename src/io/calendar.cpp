#include "io/calendar.hpp"

#include <array>
#include <chrono>
#include <cmath>
#include <sstream>

#include "core/text.hpp"

namespace gpubatch::io {
namespace {

using Calendar = TimeScale::Calendar;

std::optional<Calendar> calendar_named(const std::string& name) {
  static const std::map<std::string, Calendar> calendars{
      {"", Calendar::standard},          {"standard", Calendar::standard},
      {"gregorian", Calendar::standard}, {"proleptic_gregorian", Calendar::proleptic},
      {"julian", Calendar::julian},      {"noleap", Calendar::no_leap},
      {"365_day", Calendar::no_leap},    {"all_leap", Calendar::all_leap},
      {"366_day", Calendar::all_leap},   {"360_day", Calendar::days_360}};
  const auto found = calendars.find(to_lower(name));
  return found == calendars.end() ? std::nullopt : std::optional(found->second);
}

std::optional<long double> seconds_in(std::string unit) {
  static const std::map<std::string, long double> units{{"day", 86400},
                                                        {"d", 86400},
                                                        {"hour", 3600},
                                                        {"hr", 3600},
                                                        {"h", 3600},
                                                        {"minute", 60},
                                                        {"min", 60},
                                                        {"second", 1},
                                                        {"sec", 1},
                                                        {"s", 1},
                                                        {"millisecond", 1e-3L},
                                                        {"microsecond", 1e-6L},
                                                        {"nanosecond", 1e-9L}};
  if (unit.size() > 1 && unit.ends_with('s')) unit.pop_back();
  const auto found = units.find(unit);
  return found == units.end() ? std::nullopt : std::optional(found->second);
}

/// From 1970 in the calendars of the real world.
long day_number(Calendar calendar, int year, unsigned month, unsigned day) {
  constexpr std::array days_before{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  const long in_year = days_before.at(month - 1) + long{day} - 1;
  if (calendar == Calendar::days_360) return 360L * year + 30 * (long{month} - 1) + day - 1;
  if (calendar == Calendar::no_leap) return 365L * year + in_year;
  if (calendar == Calendar::all_leap) return 366L * year + in_year + (month > 2 ? 1 : 0);
  const bool before_reform = std::tuple(year, month, day) < std::tuple(1582, 10U, 15U);
  if (calendar == Calendar::julian || (calendar == Calendar::standard && before_reform)) {
    constexpr long julian_days_to_1970 = 719530;
    return 365L * year + (year + (month > 2 ? 4 : 3)) / 4 + in_year - julian_days_to_1970;
  }
  const auto date = std::chrono::year(year) / std::chrono::month(month) / std::chrono::day(day);
  return std::chrono::sys_days(date).time_since_epoch().count();
}

/// " 06:30:00.5 -03:00", of which the end, or all, may be left out.
std::optional<long double> seconds_into_day(std::istringstream& text) {
  const auto read_clock = [&] {
    long double seconds = 0;
    long double part = 0;
    for (long double unit = 3600; std::isdigit(text.peek()) != 0 && text >> part; unit /= 60) {
      seconds += part * unit;
      if (text.peek() == ':') text.get();
    }
    return seconds;
  };
  while (text.peek() == ' ' || text.peek() == 't') text.get();
  long double seconds = read_clock();
  while (text.peek() == ' ') text.get();
  if (text.peek() == '+' || text.peek() == '-' || std::isdigit(text.peek()) != 0) {
    const int sign = std::isdigit(text.peek()) != 0 ? '+' : text.get();
    const long double zone = read_clock();
    if (zone > 24 * 3600) return std::nullopt;
    seconds += sign == '+' ? -zone : zone;
  }
  std::string rest;
  text >> rest;
  return rest.empty() || rest == "z" || rest == "utc" ? std::optional(seconds) : std::nullopt;
}

}  // namespace

std::optional<Date> TimeScale::date_at(long double time) const {
  // To a millisecond, since a float's share of a day is seldom the hour that was meant.
  const long double hours = std::floor(std::round(seconds(time) * 1e3L) / 3600e3L);
  const long double days = std::floor(hours / 24);
  const auto start_of = [&](int year, int month) {
    return static_cast<long double>(day_number(calendar, year, static_cast<unsigned>(month), 1));
  };
  if (!(days >= start_of(0, 1) && days < start_of(30000, 1))) return std::nullopt;
  auto year = static_cast<int>((days - start_of(0, 1)) / 366);
  while (start_of(year + 1, 1) <= days) ++year;
  int month = 12;
  while (start_of(year, month) > days) --month;
  int day = static_cast<int>(days - start_of(year, month)) + 1;
  if (calendar == Calendar::standard && year == 1582 && month == 10 && day > 4)
    day += 10;  // left out by the reform
  return Date{year, month, day, static_cast<int>(days - start_of(year, 1)) + 1,
              static_cast<int>(hours - 24 * days)};
}

bool TimeScale::counts_like(const TimeScale& other) const {
  return calendar == other.calendar ||
         (calendar <= Calendar::julian && other.calendar <= Calendar::julian);
}

std::optional<TimeScale> time_scale(const TextAttributes& attributes) {
  std::istringstream text(to_lower(attribute_of(attributes, "units")));
  std::string unit;
  std::string since;
  int year = 0;
  unsigned month = 0;
  unsigned day = 0;
  char dash = 0;
  if (!(text >> unit >> since >> year >> dash >> month >> dash >> day) || since != "since" ||
      year < 0 || year > 9999 || month < 1 || month > 12 || day < 1 || day > 31) {
    return std::nullopt;
  }
  const auto calendar = calendar_named(attribute_of(attributes, "calendar"));
  const auto unit_seconds = seconds_in(unit);
  const auto clock = seconds_into_day(text);
  if (!calendar || !unit_seconds || !clock) return std::nullopt;
  return {{*calendar, *unit_seconds, 86400.0L * day_number(*calendar, year, month, day) + *clock}};
}

}  // namespace gpubatch::io
