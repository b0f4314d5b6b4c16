#pragma once

#include <string_view>

#include "core/error.hpp"

namespace gpubatch::fuzz {

/// Each target defines this. It may throw InputError; anything else is a bug.
void parse(std::string_view bytes);

}  // namespace gpubatch::fuzz
