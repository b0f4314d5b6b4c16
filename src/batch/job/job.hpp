#pragma once

#include <map>
#include <span>
#include <vector>

#include "batch/job/expansion.hpp"
#include "batch/job/job_file.hpp"
#include "batch/job/site.hpp"
#include "batch/job/snapshot.hpp"
#include "core/arithmetic.hpp"

namespace gpubatch::batch {

struct Job;
class PointText;

/// Points, or packs of them, that ask for the same resources and are one job array. Each is a job
/// to the scheduler, and has a folder named by its number.
struct Part {
  size_t first = 0;
  size_t count = 0;
  /// A number less this is its index in the array.
  size_t offset = 0;
  /// With an offset, how many of a number's last digits are the index.
  size_t index_digits = 0;

  [[nodiscard]] size_t last() const { return first + count - 1; }
};

/// How points are dealt to a scheduler's jobs.
struct JobLayout {
  std::vector<Part> parts;
  /// The points of each pack, by its number. Empty unless the job is packed.
  std::map<size_t, std::vector<size_t>> packs;
  /// The most jobs of one array that run at once, or 0.
  size_t max_parallel = 0;

  [[nodiscard]] std::vector<size_t> points_of(size_t number) const {
    return packs.empty() ? std::vector{number} : packs.at(number);
  }
};

/// Lays out `points`, which are in rising order. Packs are numbered from `first_pack`.
JobLayout lay_out(const Job& job, const std::vector<size_t>& points, size_t first_pack);

/// The image that a command runs in.
struct Container {
  Container(const Job& job, const PointText& text);

  /// A path, or a name in a registry.
  std::string image;
  /// The job file's folder and the run's, and then the job's own, each as OUTSIDE:INSIDE[:ro]. They
  /// may hold run_folder_sign.
  Words mounts;
};

/// What goes before a command for Apptainer to run it. Nothing for a job that does not use that.
Words apptainer_words(const Job& job, bool has_gpus);

/// Refuses a folder that cannot be named in a mount.
void require_mountable(const std::string& path, const Place& place);

/// One run of the program: a point of a sweep, a repeat of one, or the whole of a plain job.
struct Point {
  /// The sweep's keys and values.
  YamlNode values;
  Resources resources;
  /// What follows `gpubatch WORKLOAD`, or the user's command. Like `env`, they may hold
  /// run_folder_sign.
  Words arguments;
  Values env;
  /// The same for points that ask for the same resources. It rises with their numbers.
  size_t request = 0;

  /// The sweep's values, as "key=value ...".
  [[nodiscard]] std::string label() const;
  /// Empty if the program starts in the point's folder.
  [[nodiscard]] std::string workdir() const;
};

/// The variables that have one value for all of `points`.
Values shared_env(std::span<const Point> points);

/// In a point's `env`, so that a script passes it on as it does the rest.
inline const std::string workdir_variable = "GPUBATCH_WORKDIR";

enum class LaunchMode { per_rank, once, torch, per_node };

inline bool meets(LaunchMode launch) {
  return launch == LaunchMode::torch || launch == LaunchMode::per_node;
}

/// Many points in one allocation, each in the place of one rank.
struct Packing {
  size_t points_per_job = SIZE_MAX;
  /// 0 for as many as there are ranks.
  size_t at_once = 0;
  /// How each point is launched, as a world of one process.
  LaunchMode launch = LaunchMode::per_rank;
};

/// A job file resolved against a site.
struct Job {
  Job(JobFile job_file, Site job_site);

  JobFile file;
  Site site;
  std::string name;
  /// Empty for a command.
  std::string workload;
  LaunchMode launch = LaunchMode::per_rank;
  /// Whether each point has a folder of its own, as with a sweep or repeats.
  bool is_sweep = false;
  size_t repeat = 1;
  size_t max_parallel = 0;
  size_t max_restarts = 0;
  size_t retries = 0;
  std::optional<Packing> pack;
  std::optional<Container> container;
  Snapshot snapshot;
  /// The variables of the submitter's that a command's arguments name. Any may be a password, so
  /// the arguments have only late signs for them.
  Values secrets;
  Words modules;
  Words setup;
  /// The sweep's keys that a workload is not given, since they are only for {{name}}.
  Words free_names;
  std::vector<Point> points;
  /// The layout covers all points, unless `resume` has left some out.
  JobLayout layout;
  /// Warnings about what is allowed but probably a mistake. Each starts with its place.
  Words warnings;
  /// The size of the job once its points are written out.
  size_t bytes = 0;

  /// The name, made fit for a file.
  [[nodiscard]] std::string file_name() const;
  /// What runs its workload after `gpubatch`: a name, or a path that may hold run_folder_sign.
  [[nodiscard]] std::string program() const;
  /// How a point's text names the folder of its whole run.
  [[nodiscard]] std::string run_folder() const;
  [[nodiscard]] const Point& first_point_of(const Part& part) const;
  /// The most points of a pack that run side by side.
  [[nodiscard]] size_t at_once(const Resources& asked) const;
  /// Whether its processes are told where to meet.
  [[nodiscard]] bool has_rendezvous() const { return meets(launch); }
  /// The same for those of one point, which may be in a pack.
  [[nodiscard]] bool points_have_rendezvous() const { return meets(pack ? pack->launch : launch); }
  [[nodiscard]] bool uses_pyxis() const { return container && site.container_runtime == "pyxis"; }
};

std::string fit_for_a_file(std::string name);

/// A job for each of a pipeline's steps, or just one.
std::vector<Job> resolve_jobs(std::vector<JobFile> files, const Site& site);

/// Refuses a job that lacks a resource that its site requires, and more jobs than a queue holds.
void check_acceptable(std::span<const Job> jobs);

}  // namespace gpubatch::batch
