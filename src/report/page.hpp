#pragma once

#include "report/comparison.hpp"

namespace gpubatch::report {

/// One HTML page that has no script and loads nothing.
std::string to_page(const RecordSources& sources, const std::vector<ScalingCurve>& curves);

}  // namespace gpubatch::report
