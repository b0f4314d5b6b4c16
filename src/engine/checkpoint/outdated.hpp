#pragma once

#include <optional>
#include <string>

#include "engine/checkpoint/identity.hpp"

namespace gpubatch::engine {

/// Checkpoints store this; those of releases up to 0.2.0 count as 0. Raise it when a fault is
/// mended that made saved work wrong. What an earlier revision saved is kept only as far as this
/// one would do the same, and is otherwise redone.
inline constexpr unsigned revision = 1;

/// Why work that an earlier revision saved is wrong, if it is this job's and its very files are now
/// read otherwise.
std::optional<std::string> why_read_otherwise(const Job& job, const Options& options,
                                              const Identity& saved, const Identity& current);

}  // namespace gpubatch::engine
