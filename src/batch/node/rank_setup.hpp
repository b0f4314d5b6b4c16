#pragma once

#include "batch/script/plan.hpp"

// What a rank is told before its program starts: its GPUs, and where to meet the others.
namespace gpubatch::batch {

/// Sets CUDA_VISIBLE_DEVICES for this rank. On a shared node whose scheduler names no GPUs, it
/// claims some that no other job of gpubatch's has, and warns.
void bind_gpus(const Plan& plan);

/// Unless MASTER_PORT is set, sets it to a TCP port that is free on this host, and that no other
/// job there will be given until this process and its children have ended.
void choose_port();

/// For `launch: torch` and `launch: per_node`, sets this process's variables, and gives `command`
/// with their values put in. Rank 0 need not be on the script's node, so it tells the others its
/// address through the job's folder.
Words join_rendezvous(const Assignment& job, Words command);

}  // namespace gpubatch::batch
