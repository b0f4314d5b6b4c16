#pragma once

#include "batch/script/plan.hpp"

namespace gpubatch::batch {

/// Sets CUDA_VISIBLE_DEVICES for this rank. On a shared node whose scheduler names no GPUs, it
/// claims some that no other job of gpubatch's has, and warns.
void bind_gpus(const Plan& plan);

}  // namespace gpubatch::batch
