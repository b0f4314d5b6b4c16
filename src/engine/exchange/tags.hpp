#pragma once

namespace gpubatch::engine::tags {

inline constexpr int subtree = 0;
inline constexpr int request = 1;
inline constexpr int slab = 2;
/// From here up, two for each request in flight.
inline constexpr int first_free = 3;

}  // namespace gpubatch::engine::tags
