#pragma once

#include <string>
#include <vector>

#include "core/json.hpp"

namespace gpubatch {

/// One line for each entry of a job's `expect` that `record` does not meet.
std::vector<std::string> misses_of(const Json& expect, const Json& record);

/// Fails a complete record that does not meet `expect`, with status 3 and the lines as "missed".
void hold_to(const Json& expect, Json& record);

}  // namespace gpubatch
