#pragma once

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::check {

/// One line for each entry of a job's `expect` that `record` does not meet.
batch::Words misses_of(const batch::YamlNode& expect, const Json& record);

}  // namespace gpubatch::check
