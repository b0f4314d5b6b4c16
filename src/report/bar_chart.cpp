// Labelled bars, one above another.

#include <cmath>
#include <numeric>

#include "report/chart.hpp"
#include "report/display.hpp"

namespace gpubatch::report {
namespace {

constexpr size_t longest_bar_label = 64;

double length_of(const Bar& bar) {
  return std::accumulate(bar.parts.begin(), bar.parts.end(), 0.0);
}

class BarArea {
 public:
  static constexpr double width = 1130;
  static constexpr double row_height = 20;

  BarArea(const BarChart& chart, Axis axis, size_t label_letters)
      : chart_(chart),
        axis_(std::move(axis)),
        left_(std::round(static_cast<double>(label_letters) * letter_width) + 24) {}

  [[nodiscard]] Markup grid(double bottom) const {
    Markup svg;
    for (const Tick& tick : axis_.ticks) {
      svg.add(R"(<path class="grid" d="M{0:.1f} 0V{1}"/>)"
              R"(<text class="middle" x="{0:.1f}" y="{1}" dy="16">{2}</text>)",
              x(tick.value), bottom, tick.text);
    }
    return svg;
  }

  [[nodiscard]] Markup row(const Bar& bar, double top) const {
    const double middle = top + row_height / 2;
    Markup svg(R"(<text class="end name" x="{}" y="{}" dy="4">{}<title>{}</title></text>)",
               left_ - 10, middle, shortened(bar.label, longest_bar_label), bar.label);
    double end = 0;
    for (size_t i = 0; i < bar.parts.size(); ++i) {
      const double from = x(end);
      end += bar.parts[i];
      svg.add(R"(<rect class="c{}" x="{:.1f}" y="{}" width="{:.1f}" height="{}">)"
              "<title>{} {}</title></rect>",
              i, std::min(from, x(end)), top + 3, std::abs(x(end) - from), row_height - 6,
              chart_.part_names.at(i), format_quantity(bar.parts[i], chart_.unit));
    }
    if (bar.spread && bar.spread->least != bar.spread->most) {
      svg.add(R"(<path class="range" d="M{:.1f} {}v8m0-4H{:.1f}m0-4v8"/>)", x(bar.spread->least),
              middle - 4, x(bar.spread->most));
      end = bar.spread->most;
    }
    svg.add(R"(<text class="{}" x="{:.1f}" y="{}" dy="4">{}</text>)",
            bar.parts.empty() ? "absent" : "value", x(std::max(end, 0.0)) + 6, middle,
            bar.parts.empty() ? bar.absence : format_quantity(length_of(bar), chart_.unit));
    return svg;
  }

 private:
  static constexpr double room_for_values = 84;

  [[nodiscard]] double x(double value) const {
    return left_ + axis_.fraction(value) * (width - room_for_values - left_);
  }

  const BarChart& chart_;
  Axis axis_;
  double left_;
};

}  // namespace

Markup draw(const BarChart& chart) {
  const size_t shown = std::min(chart.bars.size(), most_bars);
  std::vector<double> ends;
  size_t label_letters = 0;
  for (size_t i = 0; i < shown; ++i) {
    const Bar& bar = chart.bars[i];
    if (!bar.parts.empty()) ends.push_back(length_of(bar));
    if (bar.spread) ends.insert(ends.end(), {bar.spread->least, bar.spread->most});
    label_letters = std::max(label_letters, count_letters(shortened(bar.label, longest_bar_label)));
  }
  if (ends.empty()) return {};

  const BarArea area(chart, Axis::from_zero(ends, chart.unit), label_letters);
  const double bottom = static_cast<double>(shown) * BarArea::row_height + 4;
  Markup body = area.grid(bottom);
  for (size_t i = 0; i < shown; ++i) {
    body += area.row(chart.bars[i], static_cast<double>(i) * BarArea::row_height);
  }
  std::string caption = chart.caption;
  if (shown < chart.bars.size()) {
    caption += fmt::format(" Only the first {} of {} bars are drawn.", shown, chart.bars.size());
  }
  return figure(chart.title,
                Markup(R"(<svg viewBox="0 0 {} {}" role="img" aria-label="{}">{}</svg>)",
                       BarArea::width, bottom + 22, chart.title, body),
                chart.part_names, caption, true);
}

}  // namespace gpubatch::report
