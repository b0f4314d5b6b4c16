#pragma once

#include "core/json.hpp"

namespace gpubatch::engine {

/// The state that release 0.1.0 wrote, as format 2 has it: one pass, of version 1 of a workload.
Json from_format_1(const Json& state);

}  // namespace gpubatch::engine
