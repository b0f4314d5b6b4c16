#pragma once

#include "report/comparison.hpp"
#include "report/markup.hpp"

// Which figures a page has, and what goes into them.
namespace gpubatch::report {

struct Section {
  std::string heading;
  Markup figures;
};

/// Times and rates against the swept value. Runs of one workload that sweep one key share plots.
std::vector<Section> sweep_sections(const RecordSources& sources);

/// Speed-up and efficiency against ranks.
std::vector<Section> scaling_sections(const std::vector<ScalingCurve>& curves);

/// Time by phase and by rank.
Markup time_figures(const RecordSource& source);

/// Histograms, heat maps and explained variance.
Markup result_figures(const RecordSource& source);

}  // namespace gpubatch::report
