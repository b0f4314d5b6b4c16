#pragma once

#include "batch/script/plan.hpp"

namespace gpubatch::batch {

/// As one rank, runs points of the pack until none is left, or time is short, or a stop
/// is requested. Gives 0 whatever became of them, since a launcher would kill the other ranks.
int run_points(const Assignment& pack);

}  // namespace gpubatch::batch
