#pragma once

#include <cstdint>

namespace gpubatch::engine {

/// A hash of this program's instructions, GPU code and constants. Moving or stripping the file
/// leaves it the same.
std::uint64_t hash_of_own_code();

}  // namespace gpubatch::engine
