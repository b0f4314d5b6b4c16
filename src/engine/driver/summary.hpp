#pragma once

#include <string>

#include "core/json.hpp"

namespace gpubatch::engine {

/// A record, for a person to read. It serves finished runs and dry runs.
std::string summarise(const Json& record);

}  // namespace gpubatch::engine
