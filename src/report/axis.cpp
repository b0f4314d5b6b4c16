#include "report/axis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "report/display.hpp"

namespace gpubatch::report {
namespace {

constexpr double most_steps = 6;

/// 1, 2 or 5 times a power of ten.
double round_step(double length) {
  const double least = std::max(length / most_steps, 1e-300);
  const double decade = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * decade >= least) return factor * decade;
  }
  return 10 * decade;
}

Axis linear_axis(double low, double high, double step, std::string_view unit) {
  constexpr double slack = 1e-9;
  // Three digits cannot tell apart the ticks of a narrow range that is far from 0.
  const bool is_narrow = std::max(std::abs(low), std::abs(high)) > 100 * step;
  Axis axis{low, high};
  const double first = std::ceil(low / step - slack);
  for (int i = 0; i <= 2 * most_steps && (first + i) * step <= high + slack * step; ++i) {
    const double value = (first + i) * step;
    axis.ticks.push_back(
        {value, is_narrow ? fmt::format("{:.12g}", value) : format_quantity(value, unit)});
  }
  return axis;
}

/// Ticks at powers of ten, and where those are few, also at 2 and 5 times them.
Axis decades_axis(double least, double most, std::string_view unit) {
  const auto first = static_cast<int>(std::floor(std::log10(least)));
  const auto last = static_cast<int>(std::ceil(std::log10(most)));
  const int stride = 1 + (last - first) / 9;
  const auto factors = most < 500 * least ? std::vector<double>{1, 2, 5} : std::vector<double>{1};
  Axis axis{least, most, true};
  for (int power = first; power < last + stride; power += stride) {
    for (const double factor : factors) {
      const double value = factor * std::pow(10, power);
      if (!axis.ticks.empty() && axis.ticks.back().value >= most) break;
      if (value <= least) axis.ticks.clear();
      axis.ticks.push_back({value, format_quantity(value, unit)});
    }
  }
  axis.low = axis.ticks.front().value;
  axis.high = axis.ticks.back().value;
  return axis;
}

bool is_power_of_two(const Tick& tick) {
  int exponent = 0;
  return tick.value >= 1 && std::frexp(tick.value, &exponent) == 0.5;
}

std::string as_power_of_two(double value) {
  constexpr std::array raised{"⁰", "¹", "²", "³", "⁴", "⁵", "⁶", "⁷", "⁸", "⁹"};
  std::string text = "2";
  for (const char digit : std::to_string(std::ilogb(value))) {
    text += raised.at(static_cast<size_t>(digit - '0'));
  }
  return text;
}

/// Long runs of digits are hard to tell apart.
void abbreviate(std::vector<Tick>& ticks) {
  constexpr double long_number = 1e5;
  if (ticks.back().value < long_number) return;
  const bool are_powers = std::all_of(ticks.begin(), ticks.end(), is_power_of_two);
  for (Tick& tick : ticks) {
    if (tick.text.find_first_not_of("0123456789") != std::string::npos) continue;
    tick.text = are_powers ? as_power_of_two(tick.value) : format_quantity(tick.value, "");
  }
}

}  // namespace

Axis Axis::between(double low, double high, std::string_view unit) {
  return linear_axis(low, high, round_step(high - low), unit);
}

Axis Axis::from_zero(const std::vector<double>& values, std::string_view unit) {
  const double least = std::min(0.0, *std::min_element(values.begin(), values.end()));
  double most = std::max(0.0, *std::max_element(values.begin(), values.end()));
  if (most == least) most = 1;
  const double step = round_step(most - least);
  return linear_axis(std::floor(least / step) * step, std::ceil(most / step - 1e-9) * step, step,
                     unit);
}

Axis Axis::around(const std::vector<double>& values, std::string_view unit) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  return *least >= std::numeric_limits<double>::min() && *most > 30 * *least
             ? decades_axis(*least, *most, unit)
             : from_zero(values, unit);
}

Axis Axis::close_to(const std::vector<double>& values, std::string_view unit) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  const double size = std::max(std::abs(*least), std::abs(*most));
  const double span = *most - *least;
  // The ticks of a still narrower range would be too long to fit.
  if (span >= size / 2 || span < size * 1e-7) return around(values, unit);
  const double step = round_step(span);
  return linear_axis(std::floor(*least / step) * step, std::ceil(*most / step) * step, step, unit);
}

Axis Axis::at(std::vector<Tick> ticks) {
  std::sort(ticks.begin(), ticks.end(),
            [](const Tick& left, const Tick& right) { return left.value < right.value; });
  const auto same = [](const Tick& left, const Tick& right) { return left.value == right.value; };
  ticks.erase(std::unique(ticks.begin(), ticks.end(), same), ticks.end());
  abbreviate(ticks);

  const double low = ticks.front().value;
  const double high = ticks.back().value;
  const double middle = (ticks[(ticks.size() - 1) / 2].value + ticks[ticks.size() / 2].value) / 2;
  const bool is_log = low > 0 && std::abs(middle - std::sqrt(low) * std::sqrt(high)) <
                                     std::abs(middle - (low + high) / 2);
  constexpr size_t most_own_ticks = 32;
  if (!is_log && ticks.size() > most_own_ticks) return between(low, high, "");
  return {low, high, is_log, std::move(ticks)};
}

double Axis::fraction(double value) const {
  if (low == high) return 0.5;
  if (!is_log) return (value - low) / (high - low);
  return (std::log(value) - std::log(low)) / (std::log(high) - std::log(low));
}

}  // namespace gpubatch::report
