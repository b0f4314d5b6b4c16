#pragma once

#include <string>
#include <vector>

namespace gpubatch::report {

struct Tick {
  double value = 0;
  std::string text;
};

struct Axis {
  double low = 0;
  double high = 1;
  bool is_log = false;
  /// The ticks are in rising order.
  std::vector<Tick> ticks{};

  /// Between two values, with round ticks.
  static Axis between(double low, double high, std::string_view unit);
  /// Includes 0, and ends on round ticks.
  static Axis from_zero(const std::vector<double>& values, std::string_view unit);
  /// Logarithmic if the values span more than a decade and a half, and else from zero.
  static Axis around(const std::vector<double>& values, std::string_view unit);
  /// The same, but it leaves out 0 where the values differ by little.
  static Axis close_to(const std::vector<double>& values, std::string_view unit);
  /// A tick at each value, or round ticks for many; logarithmic if they grow by factors.
  static Axis at(std::vector<Tick> ticks);

  /// 0 at `low`, and 1 at `high`.
  [[nodiscard]] double fraction(double value) const;
};

}  // namespace gpubatch::report
