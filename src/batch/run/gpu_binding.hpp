#pragma once

#include <string>

#include "core/arithmetic.hpp"

namespace gpubatch::batch {

/// The value of CUDA_VISIBLE_DEVICES for this rank, of the `gpus` that its node was given.
/// `order` is ascending or descending, for one GPU by local rank; or all.
std::string gpus_of_this_rank(const std::string& order, size_t gpus);

}  // namespace gpubatch::batch
