#pragma once

#include "report/source.hpp"

namespace gpubatch::report {

/// A row for each point. Scripts rely on the columns, which docs/report.md lists.
std::string to_csv(const RecordSources& sources);

}  // namespace gpubatch::report
