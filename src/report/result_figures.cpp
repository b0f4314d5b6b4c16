#include <cmath>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "report/chart.hpp"
#include "report/heat_map.hpp"
#include "report/sections.hpp"

namespace gpubatch::report {
namespace {

Spread exactly(double value) { return {value, value, value}; }

Markup histogram_figure(const Histogram& histogram, const std::string& suffix) {
  const auto edge = [&](size_t count) {
    const size_t bin = std::min(count * histogram.bins_per_count, histogram.bins);
    return std::lerp(histogram.low, histogram.high,
                     static_cast<double>(bin) / static_cast<double>(histogram.bins));
  };
  Series columns{"", {}, Series::Style::columns};
  for (size_t i = 0; i < histogram.counts.size(); ++i) {
    columns.marks.push_back({edge(i), exactly(histogram.counts[i]),
                             fmt::format("{:.6g} to {:.6g}", edge(i), edge(i + 1)),
                             edge(i + 1) - edge(i)});
  }
  std::string caption = counted(histogram.bins, "bin");
  if (histogram.bins_per_count > 1) {
    caption += fmt::format(", added up {} to a column", histogram.bins_per_count);
  }
  caption += fmt::format("; {} outside the range.", counted(histogram.outside, "value"));
  return draw(Plot{"Histogram" + suffix,
                   "value",
                   Axis::between(histogram.low, histogram.high, ""),
                   "",
                   {columns},
                   Axis::from_zero(histogram.counts, ""),
                   caption});
}

Markup variance_figure(const std::vector<double>& ratios, const std::string& suffix) {
  Series own{"each component", {}, Series::Style::columns};
  Series cumulative{"cumulative"};
  double sum = 0;
  for (size_t i = 0; i < ratios.size(); ++i) {
    const auto number = static_cast<double>(i + 1);
    const double ratio = std::max(ratios[i], 0.0);
    sum += ratio;
    own.marks.push_back({number - 0.5, exactly(ratio), fmt::format("component {}", i + 1), 1});
    cumulative.marks.push_back({number, exactly(sum), fmt::format("the first {}", i + 1)});
  }
  Axis x = Axis::between(0.5, static_cast<double>(ratios.size()) + 0.5, "");
  std::erase_if(x.ticks, [](const Tick& tick) { return tick.value != std::floor(tick.value); });
  return draw(Plot{"Explained variance" + suffix,
                   "principal component",
                   x,
                   "%",
                   {own, cumulative},
                   Axis::from_zero({1}, "%"),
                   fmt::format("The first {} explain {:.1f}%.", ratios.size(), 100 * sum)});
}

Markup matrix_figure(const MatrixFile& matrix, const std::string& suffix) {
  const std::string title = (matrix.is_correlation ? "Correlation" : "Covariance") + suffix;
  try {
    return draw_heat_map(title, read_thumbnail(matrix), matrix.columns);
  } catch (const Error& error) {
    return figure(title, {}, {}, fmt::format("No heat map: {}.", error.what()));
  }
}

}  // namespace

Markup result_figures(const RecordSource& source) {
  constexpr size_t most_results = 4;
  std::set<size_t> seen;
  std::vector<std::pair<const Case*, const Point*>> distinct;
  for (const Case& each : source.cases) {
    for (const Point& point : each.points) {
      if (!point.histogram && !point.matrix && point.explained_variance.empty()) continue;
      if (seen.insert(point.result_hash).second) distinct.emplace_back(&each, &point);
    }
  }
  Markup figures;
  for (size_t i = 0; i < std::min(distinct.size(), most_results); ++i) {
    const Point& point = *distinct[i].second;
    const std::string& label = distinct[i].first->label;
    const std::string suffix = distinct.size() > 1 && !label.empty() ? ": " + label : "";
    if (point.histogram) figures += histogram_figure(*point.histogram, suffix);
    if (point.matrix) figures += matrix_figure(*point.matrix, suffix);
    if (!point.explained_variance.empty())
      figures += variance_figure(point.explained_variance, suffix);
  }
  if (distinct.size() > most_results) {
    figures.add(R"(<p class="wide">These are the first {} of {} different results. )"
                "To see another, report on its point's folder.</p>",
                most_results, distinct.size());
  }
  return figures;
}

}  // namespace gpubatch::report
