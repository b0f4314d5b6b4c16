#pragma once

#include <filesystem>
#include <string>
#include <string_view>

// The names in a run's folder.
namespace gpubatch::batch {

inline constexpr int run_format = 1;

inline constexpr std::string_view runs_folder = "runs";
inline constexpr std::string_view point_prefix = "point-";
inline constexpr std::string_view pack_prefix = "pack-";
/// In a pack's folder, what its job is to run.
inline constexpr std::string_view points_file = "points.jsonl";
inline constexpr std::string_view claims_folder = ".gpubatch-claims";
/// Where the ranks of a running job and its script's process leave notes for each other.
inline constexpr std::string_view notes_folder = ".gpubatch-ranks";
/// In the folder of a point of a pack, a link to where `setup` ran.
inline constexpr std::string_view pack_link = "pack";
/// What a pack's record has for its workload.
inline constexpr std::string_view pack_kind = "pack-of-points";
inline constexpr std::string_view pipeline_file = "pipeline.json";
inline constexpr std::string_view run_file = "run.json";
inline constexpr std::string_view resolved_job_file = "job.json";
inline constexpr std::string_view record_file = "record.json";
/// A workload's record until it has been held to the job's `expect`, so that none takes it for
/// complete.
inline constexpr std::string_view unjudged_file = ".gpubatch-record";
inline constexpr std::string_view result_file = "result.json";
inline constexpr std::string_view log_file = "job.log";
/// Where qsub is told to log. A job may append to it, or replace it when it ends.
inline constexpr std::string_view scheduler_log_file = "scheduler.log";
inline constexpr std::string_view ending_file = "ending.json";
inline constexpr std::string_view stop_file = ".gpubatch-stop";
inline constexpr std::string_view chain_file = "chain.json";
inline constexpr std::string_view successor_file = "next.sh";
inline constexpr std::string_view secrets_file = ".gpubatch-secrets";
/// With no scheduler, a job leaves this for the loop in its script.
inline constexpr std::string_view repeat_file = ".gpubatch-again";
inline constexpr std::string_view checkpoint_folder = "checkpoint";

/// Whether a path from the run's folder is one of gpubatch's own files.
inline bool is_run_file(const std::filesystem::path& path) {
  const std::string name = path.lexically_normal();
  return name == run_file || name == resolved_job_file || name == record_file || name == log_file ||
         name == chain_file || name == successor_file || name == ending_file || name == stop_file;
}

}  // namespace gpubatch::batch
