// Lines and columns between two axes.

#include "report/chart.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

class PlotArea {
 public:
  static constexpr double width = 540;
  static constexpr double height = 300;

  PlotArea(Axis x, Axis y) : x_(std::move(x)), y_(std::move(y)) {}

  [[nodiscard]] Markup axes(const std::string& x_name) const {
    Markup svg;
    for (const Tick& tick : y_.ticks) {
      svg.add(R"(<path class="grid" d="M{0} {2:.1f}H{1}"/>)"
              R"(<text class="end" x="{3}" y="{2:.1f}" dy="4">{4}</text>)",
              left, right, y(tick.value), left - 8, tick.text);
    }
    double free_from = 0;
    for (const Tick& tick : x_.ticks) {
      const std::string text = shortened(tick.text, 14);
      const double half = static_cast<double>(count_letters(text)) * letter_width / 2;
      if (x(tick.value) - half < free_from) continue;
      free_from = x(tick.value) + half + 6;
      svg.add(R"(<path class="axis" d="M{0:.1f} {1}v5"/>)"
              R"(<text class="middle" x="{0:.1f}" y="{2}">{3}</text>)",
              x(tick.value), bottom, bottom + 19, text);
    }
    svg.add(
        R"(<path class="axis" d="M{} {}H{}"/><text class="middle name" x="{}" y="{}">{}</text>)",
        left, bottom, right, (left + right) / 2, height - 6, shortened(x_name, 60));
    return svg;
  }

  [[nodiscard]] Markup line(const Series& series) const {
    Markup steps;
    bool is_joined = false;
    for (const Mark& mark : series.marks) {
      if (mark.y) steps.add("{}{:.1f} {:.1f}", is_joined ? "L" : "M", x(mark.x), y(mark.y->median));
      is_joined = mark.y.has_value();
    }
    return Markup(R"(<path class="{}" d="{}"/>)",
                  series.style == Series::Style::guide ? "guide" : "line", steps);
  }

  [[nodiscard]] Markup dot(const Mark& mark, double radius, const std::string& tip) const {
    Markup svg;
    if (mark.y->least != mark.y->most) {
      svg.add(R"(<path class="range" d="M{:.1f} {:.1f}h6m-3 0V{:.1f}m-3 0h6"/>)", x(mark.x) - 3,
              y(mark.y->least), y(mark.y->most));
    }
    svg.add(R"(<circle cx="{:.1f}" cy="{:.1f}" r="{}"><title>{}</title></circle>)", x(mark.x),
            y(mark.y->median), radius, tip);
    return svg;
  }

  [[nodiscard]] Markup column(const Mark& mark, const std::string& tip) const {
    const double across = x(mark.x + mark.width) - x(mark.x);
    return Markup(
        R"(<rect x="{:.2f}" y="{:.1f}" width="{:.2f}" height="{:.1f}"><title>{}</title></rect>)",
        x(mark.x), y(mark.y->median), across > 4 ? across - 1 : across, bottom - y(mark.y->median),
        tip);
  }

 private:
  static constexpr double left = 76;
  static constexpr double right = width - 12;
  static constexpr double top = 10;
  static constexpr double bottom = height - 44;
  static constexpr double inset = 14;

  [[nodiscard]] double x(double value) const {
    return left + inset + x_.fraction(value) * (right - left - 2 * inset);
  }
  [[nodiscard]] double y(double value) const {
    return bottom - y_.fraction(value) * (bottom - top);
  }

  Axis x_;
  Axis y_;
};

Markup draw_series(const PlotArea& area, const Series& series, const Plot& plot) {
  Markup svg = series.style == Series::Style::columns ? Markup() : area.line(series);
  if (series.style == Series::Style::guide) return svg;
  const double radius = series.marks.size() > 40 ? 1.5 : 3.5;
  for (const Mark& mark : series.marks) {
    if (!mark.y) continue;
    const bool is_exact = plot.is_precise && mark.y->least == mark.y->most;
    const std::string tip =
        mark.text + ": " +
        (is_exact ? fmt::format("{:.7g}", mark.y->median) : format_spread(*mark.y, plot.unit));
    svg +=
        series.style == Series::Style::line ? area.dot(mark, radius, tip) : area.column(mark, tip);
  }
  return svg;
}

}  // namespace

Markup draw(const Plot& plot) {
  const size_t shown = std::min(plot.series.size(), most_series);
  std::vector<double> values;
  for (size_t i = 0; i < shown; ++i) {
    for (const Mark& mark : plot.series[i].marks) {
      if (mark.y) values.insert(values.end(), {mark.y->least, mark.y->most});
    }
  }
  if (values.empty()) return {};

  const PlotArea area(
      plot.x,
      plot.y ? *plot.y : (plot.is_precise ? Axis::close_to : Axis::around)(values, plot.unit));
  Markup body = area.axes(plot.x_name);
  std::vector<std::string> names;
  for (size_t i = 0; i < shown; ++i) {
    const Series& series = plot.series[i];
    body.add(R"(<g class="c{}">{}</g>)", names.size(), draw_series(area, series, plot));
    if (series.style != Series::Style::guide) names.push_back(series.name);
  }
  std::string caption = plot.caption;
  if (shown < plot.series.size()) {
    caption += fmt::format(" Only the first {} lines are drawn; the tables have all.", shown);
  }
  return figure(plot.title,
                Markup(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)",
                       PlotArea::width, PlotArea::height, plot.title, body),
                names, caption);
}

}  // namespace gpubatch::report
