#pragma once

#include <filesystem>
#include <optional>

#include "batch/words.hpp"
#include "core/arithmetic.hpp"

// Launchers kill all ranks when one exits with any status but 0, and then often report the kill.
// So each rank of a command has a parent of ours, which notes in the point's folder how it ended.

namespace gpubatch::batch {

/// Runs one of `ranks` ranks, and gives its status. It gives 75 only once all of them have ended,
/// since the others may still be saving.
int run_rank(const std::filesystem::path& folder, size_t ranks, const Words& command);

/// The status of the first rank that failed by itself; else 75 if the ranks stopped; else nothing.
/// Removes the notes.
std::optional<int> take_status_of_ranks(const std::filesystem::path& folder);

}  // namespace gpubatch::batch
