#pragma once

#include "engine/request.hpp"

namespace gpubatch::engine {

/// Checks all that can be checked without MPI or a GPU, and puts the plan in `record`.
void plan_only(const Request& request, Json& record);

}  // namespace gpubatch::engine
