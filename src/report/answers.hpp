#pragma once

#include "report/source.hpp"

namespace gpubatch::report {

/// Sets which results each source shows: those of `keys` that it has, or with no keys, the first
/// few that differ between the cases of a sweep. Refuses a key that no result has.
void choose_answers(RecordSources& sources, const std::vector<std::string>& keys);

}  // namespace gpubatch::report
