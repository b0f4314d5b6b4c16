#pragma once

#include "report/comparison.hpp"
#include "report/source.hpp"

namespace gpubatch::report {

/// A row for each point. Scripts rely on the columns, which docs/report.md lists.
std::string to_csv(const RecordSources& sources);

/// One HTML page that has no script and loads nothing.
std::string to_page(const RecordSources& sources, const std::vector<ScalingCurve>& curves);

}  // namespace gpubatch::report
