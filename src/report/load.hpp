#pragma once

#include "report/source.hpp"

namespace gpubatch::report {

/// Throws InputError for an operand that is neither a run's folder nor a record.
RecordSources load_sources(const std::vector<std::string>& operands);

}  // namespace gpubatch::report
