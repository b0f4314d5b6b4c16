#pragma once

#include <filesystem>
#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

// Launchers kill all ranks when one exits with any status but 0, and then often report the kill.
// So each rank of a command has a parent of ours, which notes in the point's folder how it ended.

namespace gpubatch::batch {

/// Runs one of `ranks` ranks, and gives its status. It gives 75 only once all of them have ended,
/// since the others may still be saving. `ranks` is nothing for a command that has no launcher.
int run_rank(const std::filesystem::path& folder, std::optional<size_t> ranks,
             const Words& command);

struct EndOfRanks {
  /// Of the first rank that failed by itself; else 75 if the ranks stopped; else nothing.
  std::optional<int> status;
  /// Of the rank that needed most, or 0.
  size_t peak_bytes = 0;
};

/// Removes the notes.
EndOfRanks take_end_of_ranks(const std::filesystem::path& folder);

}  // namespace gpubatch::batch
