#pragma once

#include "batch/run/status.hpp"
#include "batch/yaml/yaml_node.hpp"
#include "check/case.hpp"

namespace gpubatch::check {

/// Fills in a case that has ended, from its record.
void judge(Case& subject, const batch::PointStatus& status, const batch::YamlNode& expect);

/// A workload's `rates`, or those that a command put under that key of its result.
Rates rates_in(const Json& record);

}  // namespace gpubatch::check
