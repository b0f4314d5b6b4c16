#pragma once

#include "core/file.hpp"

namespace gpubatch {

enum class Lock { taken, held_by_another, unsupported };

/// Locks the file without waiting. The kernel drops the lock when the file is closed or its
/// process ends, however it ends.
Lock try_lock(const File& file);

}  // namespace gpubatch
