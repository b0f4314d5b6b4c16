#pragma once

#include <filesystem>

#include "core/file.hpp"

// A draft is a hidden file that is yet to be renamed. Its writer holds a lock on it, which ends
// with the process, and its name says which hosts can see that lock. So a draft is known to be
// abandoned only on those hosts, and no other touches it.
namespace gpubatch {

/// Locks the file until it is closed, and gives a name for it in `folder` that no file has had.
std::filesystem::path claim_draft_name(const File& file, const std::filesystem::path& folder);
/// A new name for a file that has no lock yet, and that nobody will remove.
std::filesystem::path unclaimed_draft_name(const std::filesystem::path& folder);
/// The name for a folder that lasts as long as the draft of that name.
std::filesystem::path folder_of_draft(const std::filesystem::path& draft);

/// Removes the drafts that this user's killed processes have left.
void remove_abandoned_drafts(const std::filesystem::path& folder);

}  // namespace gpubatch
