#pragma once

#include "cli/job_commands.hpp"

namespace gpubatch::cli {

/// `gpubatch check`. `shared` are the options that it has in common with `submit`.
JobCommand check_command(std::vector<Option> shared);

}  // namespace gpubatch::cli
