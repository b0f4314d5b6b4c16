#pragma once

#include "report/axis.hpp"
#include "report/markup.hpp"
#include "report/source.hpp"

// Figures for the page, as inline SVG. Their colours are in the page's style sheet.
namespace gpubatch::report {

struct Mark {
  double x = 0;
  /// A mark without a value leaves a gap in the line.
  std::optional<Spread> y;
  /// What a pointer on it shows, before its value.
  std::string text{};
  /// The width of a column that starts at x.
  double width = 0;
};

struct Series {
  enum class Style { line, columns, guide };

  std::string name;
  std::vector<Mark> marks{};
  Style style = Style::line;
};

struct Plot {
  std::string title;
  std::string x_name;
  Axis x;
  /// The unit of the y axis.
  std::string unit;
  std::vector<Series> series;
  /// If no axis is given, one is chosen to suit the values.
  std::optional<Axis> y{};
  std::string caption{};
  /// Whether small differences matter, as those of results do and those of timings do not.
  bool is_precise = false;
};

struct Bar {
  std::string label;
  /// Laid end to end.
  std::vector<double> parts;
  /// Stands in place of a bar that has no parts.
  std::string absence{};
  std::optional<Spread> spread{};
};

struct BarChart {
  std::string title;
  std::string unit;
  std::vector<std::string> part_names;
  std::vector<Bar> bars{};
  std::string caption{};
};

/// Empty if there is no value to show.
Markup draw(const Plot& plot);
Markup draw(const BarChart& chart);

/// `names` take the colours in order, and make a legend.
Markup figure(const std::string& title, const Markup& body, const std::vector<std::string>& names,
              const std::string& caption, bool is_wide = false);

/// A median, and its range if it has one.
std::string format_spread(const Spread& spread, std::string_view unit);

/// There are no more colours and dashes to tell series apart by.
inline constexpr size_t most_series = 16;
inline constexpr size_t most_bars = 64;
/// About that of a letter in a figure, in pixels.
inline constexpr double letter_width = 6.6;

}  // namespace gpubatch::report
