#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "report/chart.hpp"
#include "report/sections.hpp"

namespace gpubatch::report {
namespace {

Mark rank_mark(size_t ranks, double value) {
  return {static_cast<double>(ranks), Spread{value, value, value}, counted(ranks, "rank")};
}

/// Doubles from 1, or from below it, so that the ideal is straight over doubling ranks.
Axis doubling_axis(const std::vector<double>& values) {
  const auto [least, most] = std::minmax_element(values.begin(), values.end());
  const auto first = static_cast<int>(std::floor(std::log2(*least)));
  const auto last = static_cast<int>(std::ceil(std::log2(*most)));
  Axis axis{std::exp2(first), std::exp2(last), true};
  for (int power = first; power <= last; power += 1 + (last - first) / 10) {
    axis.ticks.push_back({std::exp2(power), fmt::format("{:g}×", std::exp2(power))});
  }
  return axis;
}

Markup scaling_figures(const std::vector<ScalingCurve>& curves, bool is_weak) {
  std::vector<Series> speedups;
  std::vector<Series> efficiencies;
  std::map<size_t, std::map<size_t, double>> ideals;
  std::vector<Tick> ticks;
  std::vector<double> values;
  double best_efficiency = 1;
  for (const ScalingCurve& curve : curves) {
    if (curve.is_weak != is_weak) continue;
    const std::string name =
        fmt::format("{}, from {}", curve.name, counted(curve.steps.front().first, "rank"));
    speedups.push_back({name});
    efficiencies.push_back({name});
    for (const auto& [ranks, scaling] : curve.steps) {
      const double ideal = static_cast<double>(ranks) / static_cast<double>(scaling.base_ranks);
      speedups.back().marks.push_back(rank_mark(ranks, scaling.speedup));
      efficiencies.back().marks.push_back(rank_mark(ranks, scaling.efficiency));
      best_efficiency = std::max(best_efficiency, scaling.efficiency);
      ideals[scaling.base_ranks][ranks] = ideal;
      ticks.push_back({static_cast<double>(ranks), std::to_string(ranks)});
      values.insert(values.end(), {ideal, scaling.speedup});
    }
  }
  if (ticks.empty()) return {};

  for (const auto& ideal : ideals) {
    Series speedup{"", {}, Series::Style::guide};
    Series efficiency = speedup;
    for (const auto& [ranks, value] : ideal.second) {
      speedup.marks.push_back(rank_mark(ranks, value));
      efficiency.marks.push_back(rank_mark(ranks, 1));
    }
    speedups.insert(speedups.begin(), speedup);
    efficiencies.insert(efficiencies.begin(), efficiency);
  }
  const Axis x = Axis::at(ticks);
  Markup figures = draw(Plot{is_weak ? "Scaled speed-up" : "Speed-up", "ranks", x, "×", speedups,
                             x.is_log ? doubling_axis(values) : Axis::from_zero(values, "×"),
                             "The dashed line is the ideal."});
  figures += draw(
      Plot{"Efficiency", "ranks", x, "%", efficiencies, Axis::from_zero({best_efficiency}, "%"),
           is_weak ? "The work grows with the ranks, so the ideal time stays the same."
                   : "The work stays the same, so the ideal time falls with the ranks."});
  return figures;
}

}  // namespace

std::vector<Section> scaling_sections(const std::vector<ScalingCurve>& curves) {
  return {{"Strong scaling", scaling_figures(curves, false)},
          {"Weak scaling", scaling_figures(curves, true)}};
}

}  // namespace gpubatch::report
