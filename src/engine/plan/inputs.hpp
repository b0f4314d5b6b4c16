#pragma once

#include "engine/model/job.hpp"

namespace gpubatch::engine {

/// Finds and checks the files that the command line names.
Inputs find_inputs(const Settings& settings);

/// A warning, if a file is stored so that it reads many times slower than it need.
std::optional<std::string> slow_layout_in(const Inputs& inputs);

/// Throws if a file changed while the job read it.
void require_unchanged(const Inputs& inputs);

}  // namespace gpubatch::engine
