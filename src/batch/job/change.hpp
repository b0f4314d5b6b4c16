#pragma once

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// Changes a job as the argument KEY=VALUE of --set says, which stands at `place`.
void apply_change(YamlNode& root, const std::string& change, const Place& place);

}  // namespace gpubatch::batch
