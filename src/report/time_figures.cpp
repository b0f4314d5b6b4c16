#include <algorithm>

#include "report/chart.hpp"
#include "report/sections.hpp"

namespace gpubatch::report {
namespace {

Markup phase_figure(const RecordSource& source) {
  BarChart chart{
      "Time by phase",
      "s",
      {"kernel", "rest of stream", "reduce", "checkpoint", "write", "checks and other", "setup"}};
  for (const Case& each : source.cases) {
    const Point& point = each.typical();
    Bar bar{each.label.empty() ? source.name : each.label, {}, each.state()};
    if (point.measures.contains("stream_seconds")) {
      const auto in = [&](const std::string& phase) {
        return point.measures.at(phase + "_seconds");
      };
      const double kernel = std::min(in("kernel"), in("stream"));
      const double named =
          in("setup") + in("stream") + in("reduce") + in("checkpoint") + in("write");
      bar.parts = {kernel,           in("stream") - kernel, in("reduce"),
                   in("checkpoint"), in("write"),           std::max(0.0, in("total") - named),
                   in("setup")};
    }
    if (each.points.size() > 1) chart.caption = "Of repeats, the one with the median time.";
    chart.bars.push_back(std::move(bar));
  }
  return draw(chart);
}

Markup rank_figure(const Case& each) {
  BarChart chart{"Time by rank" + (each.label.empty() ? "" : ": " + each.label),
                 "s",
                 {"kernel", "rest of stream"}};
  for (const RankTime& rank : each.typical().rank_times) {
    const double kernel = std::min(rank.kernel_seconds, rank.seconds);
    chart.bars.push_back({fmt::format("rank {} on {}", chart.bars.size(), rank.host),
                          {kernel, rank.seconds - kernel}});
  }
  if (chart.bars.size() > most_bars) {
    std::stable_sort(chart.bars.begin(), chart.bars.end(), [](const Bar& left, const Bar& right) {
      return left.parts[0] + left.parts[1] > right.parts[0] + right.parts[1];
    });
    chart.caption = "Slowest first.";
  }
  return draw(chart);
}

}  // namespace

Markup time_figures(const RecordSource& source) {
  const auto ranks_of = [](const Case& each) { return each.typical().rank_times.size(); };
  const Case& widest = *std::max_element(
      source.cases.begin(), source.cases.end(),
      [&](const Case& left, const Case& right) { return ranks_of(left) < ranks_of(right); });
  Markup figures = phase_figure(source);
  if (ranks_of(widest) > 1 || !source.is_sweep()) figures += rank_figure(widest);
  return figures;
}

}  // namespace gpubatch::report
