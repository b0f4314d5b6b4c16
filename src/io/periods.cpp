#include "io/periods.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <regex>

#include "core/error.hpp"
#include "core/text.hpp"
#include "io/time_axis.hpp"

namespace gpubatch::io {
namespace {

constexpr size_t longest_spelling = 80;

/// Whether xarray holds these times as datetime64, and so leaves them to pandas.
bool are_numpy_dates(const std::vector<Instant>& instants, Calendar calendar) {
  return calendar <= Calendar::proleptic && std::ranges::all_of(instants, [](Instant it) {
           return it == no_instant || (it > INT64_MIN && it <= INT64_MAX);
         });
}

/// "6h" or "1h30min".
std::optional<Instant> parse_fixed_length(std::string text) {
  static const std::regex term(R"(^(\d{1,9}(?:\.\d{1,9})?)? *([A-Za-z]+) *)");
  static const std::map<std::string, std::string> codes{{"D", "d"},     {"H", "h"}, {"T", "min"},
                                                        {"Min", "min"}, {"S", "s"}, {"L", "ms"},
                                                        {"U", "us"},    {"N", "ns"}};
  Instant length = 0;
  for (std::smatch parts; !text.empty(); text = parts.suffix().str()) {
    if (!std::regex_search(text, parts, term)) return std::nullopt;
    const auto unit =
        duration_unit({{"units", codes.contains(parts[2]) ? codes.at(parts[2]) : parts[2].str()}});
    if (!unit) return std::nullopt;
    const long double count = parts[1].matched ? std::stold(parts[1]) : 1;
    length += static_cast<Instant>(std::round(count * static_cast<long double>(*unit)));
  }
  return length;
}

/// "3MS", "QE-NOV" or "W-MON".
std::optional<Frequency> parse_anchored(const std::string& text) {
  static const std::regex form(R"((\d{1,5})? *(W|w|[MQYA][SE]?)(?:-([A-Za-z]{3}))?)");
  std::smatch parts;
  if (!std::regex_match(text, parts, form)) return std::nullopt;
  const std::string code = to_lower(parts[2].str());
  using enum Frequency::Kind;
  const Frequency::Kind kind = code == "w" ? week : code.ends_with('s') ? month_start : month_end;
  const int months = code[0] == 'q' ? 3 : code[0] == 'y' || code[0] == 'a' ? 12 : 1;
  const std::string_view names = kind == week ? "mon tue wed thu fri sat sun"
                                              : "jan feb mar apr may jun jul aug sep oct nov dec";
  const size_t anchor = parts[3].matched      ? names.find(to_lower(parts[3].str()))
                        : kind == month_start ? 0
                                              : names.size() - 3;
  if (anchor == std::string_view::npos || (code[0] == 'm' && parts[3].matched)) return std::nullopt;
  return Frequency{kind, months, parts[1].matched ? std::stoi(parts[1]) : 1,
                   static_cast<int>(anchor / 4)};
}

/// The midnights on which a frequency may put an edge, numbered in order.
struct Anchors {
  Frequency frequency;
  Calendar calendar;

  [[nodiscard]] Instant at(Int128 number) const {
    if (frequency.kind == Frequency::Kind::week)
      return (7 * number + frequency.anchor - day_of_week(0, calendar)) * one_day;
    const Int128 month = number * frequency.length + frequency.anchor;
    return frequency.kind == Frequency::Kind::month_start
               ? start_of_month(month, calendar)
               : start_of_month(month + 1, calendar) - one_day;
  }

  [[nodiscard]] Int128 last_by(Instant instant) const {
    if (frequency.kind == Frequency::Kind::week) return floor_div(instant - at(0), 7 * one_day);
    const Int128 number =
        floor_div(month_number(instant, calendar) - frequency.anchor, frequency.length);
    return at(number) > instant ? number - 1 : number;
  }
};

void require_few_bins(Int128 count, const Resampling& how) {
  if (count <= static_cast<Int128>(most_coordinates)) return;
  throw InputError(
      fmt::format("the frequency '{}' makes more than the {} bins that an axis can have",
                  how.frequency, most_coordinates));
}

std::vector<Instant> anchored_edges(const Anchors& anchors, Period times, bool is_closed_right,
                                    const Resampling& how) {
  const Int128 step = anchors.frequency.multiple;
  const Instant first_day = times.start - floor_mod(times.start, one_day);
  const Int128 first =
      is_closed_right ? anchors.last_by(first_day - 1) + 1 - step : anchors.last_by(first_day);
  const Int128 last = anchors.last_by(times.end - 1) + step;
  require_few_bins((last - first) / step, how);
  std::vector<Instant> edges;
  for (Int128 number = first; number <= last; number += step) edges.push_back(anchors.at(number));
  return edges;
}

std::vector<Instant> fixed_edges(Instant length, Calendar calendar, Period times,
                                 bool is_closed_right, const Resampling& how) {
  Instant origin = how.origin.empty() || how.origin == "start_day"
                       ? times.start - floor_mod(times.start, one_day)
                   : how.origin == "start" ? times.start
                   : how.origin == "epoch" ? parse_period("1970", calendar).start
                                           : parse_period(how.origin, calendar).start;
  origin += how.offset.empty() ? 0 : parse_duration(how.offset);
  const Instant shift = origin + (is_closed_right ? 1 : 0);
  const Int128 first = floor_div(times.start - shift, length);
  const Int128 last = floor_div(times.end - 1 - shift, length) + 1;
  require_few_bins(last - first, how);
  std::vector<Instant> edges;
  for (Int128 number = first; number <= last; ++number) edges.push_back(origin + number * length);
  return edges;
}

}  // namespace

Period parse_period(const std::string& text, Calendar calendar) {
  static const std::regex form(
      R"( *(-?\d{4,6})(?:[-/](\d\d?)(?:[-/](\d\d?))?|(\d\d)(\d\d))?)"
      R"((?:[T ](\d\d?)(?::?(\d\d)(?::?(\d\d)(?:\.(\d{1,9}))?)?)?(?:Z|\+00:?00)?)? *)");
  std::smatch parts;
  // Six digits alone could be a year, a month or a day.
  if (text.size() > longest_spelling || !std::regex_match(text, parts, form) ||
      (!parts[2].matched && std::abs(std::stoi(parts[1])) > 9999)) {
    throw InputError(
        fmt::format("'{}' is not a date like '2003', '2003-06' or '2003-06-15T12:30'", text));
  }
  const auto part = [&](size_t number, const char* absent) {
    return parts[number].matched ? parts[number].str() : absent;
  };
  const size_t month = parts[4].matched ? 4 : 2;
  const bool has_day = parts[month + 1].matched;
  const auto start = parse_instant(
      fmt::format("{}-{}-{} {}:{}:{}.{}", part(1, ""), part(month, "1"), part(month + 1, "1"),
                  part(6, "0"), part(7, "0"), part(8, "0"), part(9, "0")),
      calendar);
  if (!start || (parts[6].matched && !has_day))
    throw InputError(fmt::format("there is no date '{}' in this calendar", text));
  if (!has_day) {
    const Int128 next = month_number(*start, calendar) + (parts[month].matched ? 1 : 12);
    return {*start, start_of_month(next, calendar)};
  }
  const auto digits = parts[9].length();
  const Instant length = digits > 6         ? 1
                         : digits > 3       ? microsecond
                         : digits > 0       ? millisecond
                         : parts[8].matched ? one_second
                         : parts[7].matched ? one_minute
                         : parts[6].matched ? one_hour
                                            : one_day;
  return {*start, *start + length};
}

bool is_one_label(const Period& period, const Axis& time) {
  const std::vector<Instant> instants = instants_of(time);
  return are_numpy_dates(instants, required_time_scale(time.name, time.attributes).calendar) &&
         period.end - period.start <= unit_dividing(common_step(instants)).first;
}

Instant parse_duration(const std::string& text) {
  const bool is_negative = text.starts_with('-');
  const auto length = text.empty() || text.size() > longest_spelling
                          ? std::nullopt
                          : parse_fixed_length(text.substr(is_negative ? 1 : 0));
  if (!length) throw InputError(fmt::format("'{}' is not a duration like '6h' or '2 days'", text));
  return is_negative ? -*length : *length;
}

Frequency parse_frequency(const std::string& text) {
  if (text.size() <= longest_spelling) {
    if (const auto anchored = parse_anchored(text); anchored && anchored->multiple > 0)
      return *anchored;
    if (const auto length = parse_fixed_length(text); length > 0)
      return {Frequency::Kind::fixed, *length};
  }
  throw InputError(
      fmt::format("'{}' is not a frequency like '30min', '6h', 'D', 'W', 'MS', 'ME', 'QS-DEC', "
                  "'YS' or 'YE-JUN'",
                  text));
}

TimeBins time_bins(const Axis& time, const Resampling& how) {
  const Calendar calendar = required_time_scale(time.name, time.attributes).calendar;
  const Frequency frequency = parse_frequency(how.frequency);
  const bool ends =
      frequency.kind == Frequency::Kind::week || frequency.kind == Frequency::Kind::month_end;
  const auto is_right = [&](const char* name, const std::string& side) {
    if (side.empty() || side == "left" || side == "right")
      return side.empty() ? ends : side == "right";
    throw InputError(fmt::format("{} is 'left' or 'right', and not '{}'", name, side));
  };
  const bool is_closed_right = is_right("closed", how.closed);
  const bool is_labelled_right = is_right("label", how.label);

  const std::vector<Instant> instants = nominal_instants_of(time);
  std::vector<Instant> present = instants;
  std::erase(present, no_instant);
  if (present.empty()) throw InputError(fmt::format("{} has no dates", time.name));
  const Period times{std::ranges::min(present), std::ranges::max(present) + 1};

  const bool is_anchored = frequency.kind != Frequency::Kind::fixed;
  if (is_anchored && (!how.offset.empty() || (!how.origin.empty() && how.origin != "start_day"))) {
    throw InputError(
        fmt::format("origin and offset do nothing to the frequency '{}'; they need one like '24h'",
                    how.frequency));
  }
  std::vector<Instant> edges =
      is_anchored ? anchored_edges({frequency, calendar}, times, is_closed_right, how)
                  : fixed_edges(frequency.length, calendar, times, is_closed_right, how);
  // A week or a month that is closed at its last day has the whole of that day.
  const Instant beyond_edge = !is_closed_right ? 0 : ends ? one_day : 1;
  if (ends && edges[edges.size() - 2] + beyond_edge >= times.end) edges.pop_back();

  TimeBins bins{time_axis_of({edges.begin() + (is_labelled_right ? 1 : 0),
                              edges.end() - (is_labelled_right ? 0 : 1)},
                             time),
                std::vector<size_t>(instants.size())};
  std::ranges::transform(instants, bins.of_positions.begin(), [&](Instant instant) {
    if (instant == no_instant) return bins.labels.length;
    return static_cast<size_t>(std::ranges::upper_bound(edges, instant - beyond_edge) -
                               edges.begin() - 1);
  });
  return bins;
}

}  // namespace gpubatch::io
