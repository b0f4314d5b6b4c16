#pragma once

#include "engine/command/workload.hpp"
#include "gpubatch/command.hpp"

namespace gpubatch::engine {

/// The workload that a GPUBATCH_WORKLOAD declares.
Workload declared_workload(const char* name, const char* purpose, detail::Declare declare);

}  // namespace gpubatch::engine
