#pragma once

#include "core/json.hpp"
#include "engine/command/workload.hpp"

// What a program says of itself.
namespace gpubatch::engine {

/// For --help.
std::string help_text(const Workload& workload);
/// For --describe. docs/record.md is its reference.
Json describe(const Workload& workload);

}  // namespace gpubatch::engine
