#pragma once

#include "batch/workloads.hpp"

namespace gpubatch::cli {

using batch::own_path;

/// A file or folder that is installed under share/gpubatch.
std::filesystem::path shipped(const std::string& path);

/// Replaces this process with a workload's.
[[noreturn]] void exec_workload(const std::filesystem::path& program, batch::Words arguments);

}  // namespace gpubatch::cli
