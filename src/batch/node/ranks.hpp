#pragma once

#include <filesystem>

#include "batch/process.hpp"
#include "batch/script/plan.hpp"

// Launchers kill all ranks when one exits with any status but 0, and then often report the kill.
// So each rank of a command has a parent of ours, which notes in the point's folder how it ended.
namespace gpubatch::batch {

/// All that stands between a launcher and a rank's program, which gets `extra` as further
/// arguments. For a command it gives 75 only once all ranks have ended, since the others may still
/// be saving.
int run_rank(const Assignment& job, const Words& extra);

void clear_notes_of_ranks(const std::filesystem::path& folder);

/// Has each rank's parent send its program USR1, without the launcher's help.
void warn_ranks(const std::filesystem::path& folder);
bool ranks_are_warned(const Assignment& job);

/// The status of the first rank that failed by itself; else 75 if the ranks stopped; else the
/// launcher's. The memory is that of the rank that needed most. Removes the notes.
Exit take_end_of_ranks(const std::filesystem::path& folder, int launchers_status);

/// As one rank, runs points of the pack until none is left, or time is short, or a stop
/// is requested. Gives 0 whatever became of them, since a launcher would kill the other ranks.
int run_points(const Assignment& pack);

// What a rank is told before its program starts: its GPUs, and where to meet the others.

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
