#pragma once

#include <optional>
#include <string>

#include "core/arithmetic.hpp"

namespace gpubatch::batch {

/// The value of CUDA_VISIBLE_DEVICES for this rank, of the `gpus` that its node was given.
/// `order` is ascending or descending, for one GPU by local rank; all; or any, for a program that
/// chooses by itself, which gets nothing unless it must be kept to one.
///
/// On a shared node whose scheduler names no GPUs, it claims some that no other job of gpubatch's
/// has, and warns.
std::optional<std::string> gpus_of_this_rank(const std::string& order, size_t gpus,
                                             bool node_is_shared);

}  // namespace gpubatch::batch
