#pragma once

#include <filesystem>

#include "core/arithmetic.hpp"

namespace gpubatch::batch {

/// The ranks of a pack's job. Each runs one point at a time.
struct Slots {
  size_t nodes = 1;
  size_t per_node = 1;
  size_t cpus = 1;
  /// The others stay idle.
  size_t at_once = 1;
};

/// As one rank, runs points of the pack in `folder` until none is left, or time is short, or a stop
/// is requested. Gives 0 whatever became of them, since a launcher would kill the other ranks.
int run_points(const std::filesystem::path& folder, const Slots& slots);

}  // namespace gpubatch::batch
