#pragma once

#include "batch/script/plan.hpp"

// How the processes of `launch: torch` and `launch: per_node` find each other.
namespace gpubatch::batch {

/// Unless MASTER_PORT is set, sets it to a TCP port that is free on this host, and that no other
/// job there will be given until this process and its children have ended.
void choose_port();

/// Sets this process's variables, and gives `command` with their values put in. Rank 0 need not be
/// on the script's node, so it tells the others its address through the job's folder.
Words join_rendezvous(const Assignment& job, Words command);

}  // namespace gpubatch::batch
