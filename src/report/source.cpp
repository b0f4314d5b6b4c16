#include "report/source.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "batch/words.hpp"
#include "core/error.hpp"
#include "core/median.hpp"
#include "core/shape.hpp"
#include "core/units.hpp"

namespace gpubatch::report {
namespace {

std::optional<double> plain_number(const std::string& text) {
  // Beyond this, the ends of an axis could overflow.
  constexpr double largest = 1e200;
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  const bool is_number = !text.empty() && *end == '\0' && std::abs(number) < largest;
  return is_number ? std::optional(number) : std::nullopt;
}

std::optional<double> measure_of(const Point& point, const std::string& measure) {
  constexpr std::string_view prefix = "result.";
  if (point.measures.contains(measure)) return point.measures.at(measure);
  if (!measure.starts_with(prefix)) return std::nullopt;
  return plain_number(value_in(point.result, measure.substr(prefix.size())));
}

}  // namespace

std::optional<Spread> Case::spread(const std::string& measure) const {
  std::vector<double> values;
  for (const Point& point : points) {
    if (const auto value = measure_of(point, measure)) values.push_back(*value);
  }
  if (values.empty()) return std::nullopt;
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return Spread{median(values), *least, *most};
}

const Point& Case::typical() const {
  std::vector<std::pair<double, size_t>> times;
  for (size_t i = 0; i < points.size(); ++i) {
    if (const auto time = measure_of(points[i], compared_seconds)) times.emplace_back(*time, i);
  }
  std::sort(times.begin(), times.end());
  if (!times.empty()) return points[times[times.size() / 2].second];
  const auto has_result = [](const Point& point) { return !point.result.empty(); };
  const auto first = std::ranges::find_if(points, has_result);
  return first == points.end() ? points.front() : *first;
}

std::string Case::state() const {
  std::map<std::string, size_t> counts;
  for (const Point& point : points) {
    ++counts[point.resumed && point.state == "complete" ? "resumed" : point.state];
  }
  if (points.size() == 1) return counts.begin()->first;
  batch::Words parts;
  for (const auto& [name, count] : counts) parts.push_back(fmt::format("{} {}", count, name));
  return batch::join(parts, ", ");
}

size_t Case::timed_points() const {
  const auto is_timed = [](const Point& point) { return !point.measures.empty(); };
  return static_cast<size_t>(std::count_if(points.begin(), points.end(), is_timed));
}

bool Case::is_comparable() const {
  const auto time = spread(compared_seconds);
  return time && time->least > 0;
}

std::string RecordSource::description() const {
  batch::Words parts{job.empty() || job == workload ? workload : job + " (" + workload + ")"};
  if (!site.empty()) parts.front() += " on " + site;
  std::string started;
  for (const Case& each : cases) {
    for (const Point& point : each.points) {
      if (!point.device.empty() && !batch::is_among(point.device, parts)) {
        parts.push_back(point.device);
      }
      if (started.empty()) started = point.started;
    }
  }
  if (!started.empty()) parts.push_back(started);
  return batch::join(parts, ", ");
}

std::optional<double> magnitude_of(const std::string& value) {
  if (const auto number = plain_number(value)) return number;
  try {
    return static_cast<double>(batch::contains(value, "x") ? parse_shape(value).elements()
                                                           : parse_size(value));
  } catch (const InputError&) {
    return std::nullopt;
  }
}

}  // namespace gpubatch::report
