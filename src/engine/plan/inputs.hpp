#pragma once

#include "engine/command/workload.hpp"
#include "engine/model/job.hpp"

namespace gpubatch::engine {

/// Finds and checks the files that the command line names, and lines up the labels of the inputs.
std::vector<io::Manifest> find_inputs(const CommandLine& command);
Inputs open_inputs(std::vector<io::Manifest> manifests);

/// Throws if a file changed while the job read it.
void require_unchanged(const Inputs& inputs);

}  // namespace gpubatch::engine
