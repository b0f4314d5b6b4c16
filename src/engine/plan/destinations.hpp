#pragma once

#include "engine/model/runner.hpp"

namespace gpubatch::engine {

/// Refuses files that cannot be written, or that would replace an input or one another.
void check_destinations(const Job& job);

/// Refuses a job that names no output, if its first pass makes large outputs and nothing else.
void check_first_pass(const Job& job, const Pass& pass);

}  // namespace gpubatch::engine
