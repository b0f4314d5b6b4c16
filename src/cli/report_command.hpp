#pragma once

#include "cli/job_commands.hpp"

namespace gpubatch::cli {

JobCommand report_command();

}  // namespace gpubatch::cli
