#pragma once

#include <filesystem>

#include "batch/words.hpp"

namespace gpubatch::batch {

/// The value of qsub's depend=, for `condition` afterok or afterany.
std::string qsub_dependency(const std::string& condition, const Words& ids, bool is_torque);

/// `script` as one job that works in `folder` and has no dependency. `index` is that of the
/// array's element that it continues, or empty. qsub has no option that undoes an array. The
/// scheduler's messages go to `log_name`.
std::string successor_script(std::string_view script, const std::filesystem::path& folder,
                             const std::string& index, const std::string& log_name);

}  // namespace gpubatch::batch
