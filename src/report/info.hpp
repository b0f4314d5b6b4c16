#pragma once

#include <string>
#include <vector>

#include "core/options.hpp"

// `gpubatch info`.
namespace gpubatch::report {

std::vector<Option> info_options();

/// What the operands hold, for a terminal or as JSON. Throws InputError.
std::string info_on(const Options& options);

}  // namespace gpubatch::report
