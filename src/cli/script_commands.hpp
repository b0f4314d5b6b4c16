#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gpubatch::cli {

/// Runs one of the commands that job scripts and the Python package call, and gives its status.
/// Nothing for another name.
std::optional<int> run_script_command(const std::string& name,
                                      const std::vector<std::string>& arguments);

}  // namespace gpubatch::cli
