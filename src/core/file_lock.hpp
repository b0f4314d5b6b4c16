#pragma once

#include "core/file.hpp"

// Locks that do not wait. The kernel drops one when the file is closed or its process ends, however
// it ends. Many shared file systems have none, each with an error of its own.
namespace gpubatch {

enum class Lock { taken, held_by_another, unsupported };

/// By fcntl, which holds between hosts on GPFS, Lustre and NFS. The file must be open for writing,
/// and only once in this process.
Lock try_lock(const File& file);
/// By flock, the only kind that a folder can have. It may hold on this host alone.
Lock try_lock_folder(const File& folder);

}  // namespace gpubatch
