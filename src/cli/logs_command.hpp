#pragma once

#include "cli/job_commands.hpp"

namespace gpubatch::cli {

JobCommand logs_command();

}  // namespace gpubatch::cli
