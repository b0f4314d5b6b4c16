#pragma once

#include "batch/job/expansion.hpp"

// What a job does once its setup has run. It is decided at submission and kept under "jobs" in
// job.json, one object to a line, so that a job of a large sweep parses only its own two.

namespace gpubatch::batch {

/// What one point runs. Its text may hold run_folder_sign and late signs.
struct Task {
  Words command;
  /// What a point of a pack does not share with the others.
  Values env;
  std::string workdir;
  /// Whether the command is to be given --time-limit.
  bool takes_limit = false;

  /// Returns the task with the point's folder and the job's secrets put in.
  [[nodiscard]] Task resolved(const std::filesystem::path& folder, const Values& secrets) const;
};

/// What the jobs of one script have in common.
struct Plan {
  /// A workload's name, or "command".
  std::string kind;
  /// How many points of a pack run side by side. 0 if the job is no pack.
  size_t at_once = 0;
  Words secrets;
  /// The job's `expect` as JSON, or empty if it has none.
  std::string expect;

  /// Empty if the job starts its one process itself.
  Words launcher;
  /// The launcher's option that takes variables to other nodes, if it needs one.
  std::string export_option;
  /// Whether the launcher starts the command in an image, which has no gpubatch.
  bool uses_pyxis = false;
  bool uses_apptainer = false;
  size_t nodes = 1;
  size_t ranks_per_node = 1;
  size_t processes_per_node = 1;
  size_t cpus_per_rank = 1;
  /// Whether all of the nodes are the host that the job runs on.
  bool is_local = false;
  /// "torch", "per_node" or empty.
  std::string rendezvous;

  /// The number of GPUs on one host.
  size_t gpus = 0;
  /// "ascending" or "descending", for one GPU by local rank; "all"; or "any", for a program that
  /// chooses by itself unless it must be kept to one. Empty if there is nothing to bind.
  std::string gpu_order;
  bool node_is_shared = false;

  /// Seconds from the script's start until the program must stop, and until a TERM is taken for the
  /// end of the walltime. Each is 0 if there is no such time.
  size_t deadline = 0;
  size_t due = 0;
  size_t max_restarts = 0;
  size_t retries = 0;
  /// The runs that must complete first.
  Words after;
  std::string scheduler;
  /// Where its commands were at submission, since a job may lack them on its PATH.
  std::string scheduler_folder;
  /// The script of a job that continues this one, with late signs for "folder" and "point".
  std::string successor;
  /// Whether the scheduler's messages go into the job's folder.
  bool has_scheduler_log = false;

  [[nodiscard]] size_t processes() const { return nodes * processes_per_node; }
};

std::string line_of(const Plan& plan);
/// `folder` is the name of the point's or pack's, and empty for a job that has no sweep.
std::string line_of(const std::string& folder, const Task& task);
/// Gives the folder's name too.
std::pair<std::string, Task> task_in_line(std::string_view line);

/// The member "jobs", of such lines. A plan holds for the tasks that follow it.
std::string jobs_member(const Words& lines);
/// All of those in a job.json.
Words job_lines_in(const std::filesystem::path& file);

/// What the job that works in a folder is to do.
struct Assignment {
  Assignment(const std::filesystem::path& its_file, std::filesystem::path its_folder);

  /// The job.json that says so.
  std::filesystem::path file;
  std::filesystem::path folder;
  Plan plan;
  Values secrets;
  /// Resolved.
  Task task;
};

/// Adds to those beside the job.json in `folder`, in a file that only this user can read.
void save_secrets(const std::filesystem::path& folder, Values secrets);

}  // namespace gpubatch::batch
