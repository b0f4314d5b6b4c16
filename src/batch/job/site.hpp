#pragma once

#include <map>

#include "batch/job/dialect_traits.hpp"
#include "batch/job/resources.hpp"

namespace gpubatch::batch {

/// What a site or one of its queues accepts. Zero means no limit.
struct Limits {
  Limits() = default;
  explicit Limits(const YamlNode& node);

  size_t min_nodes = 0;
  size_t nodes = 0;
  size_t gpus_per_node = 0;
  size_t cpus_per_node = 0;
  /// An exact ratio, not a ceiling.
  size_t cpus_per_gpu = 0;
  size_t bytes_per_node = 0;
  size_t min_seconds = 0;
  size_t seconds = 0;
  /// The longest walltime for a job of up to so many nodes.
  std::map<size_t, size_t> seconds_by_nodes;
  /// The most points of an array that run at once.
  size_t max_parallel = 0;
  /// Of an array's elements. On Slurm, its indices stay below this too.
  size_t array_size = 0;
  /// The most jobs that one user may have queued or running.
  size_t jobs = 0;

  /// `owner` is whose limits these are, for the message: "site gadi".
  void enforce(const Resources& resources, const std::string& owner) const;
};

/// slurm, pbs, torque or local.
inline std::string scheduler_of(const std::string& dialect) { return before(dialect, "-"); }

/// All that differs between clusters. docs/sites.md describes each key.
struct Site {
  std::string name;
  /// What finds this site again from any folder: a built-in name, or an absolute path.
  std::string source;
  /// slurm, pbs, pbs-totals, torque or local.
  std::string dialect;
  DialectTraits traits;
  /// An empty path means the dialect's own template.
  std::string template_path;

  std::string gpu_request = "gres";
  std::string account_option = "-A";
  std::string gpu_type_resource;
  std::string select_extra;
  Words omit;
  bool arrays = true;

  /// srun, mpirun, or a list of words.
  YamlNode launcher;
  std::string srun_mpi;
  std::string gpu_order = "ascending";
  /// apptainer, singularity or pyxis.
  std::string container_runtime = "apptainer";

  Limits limits;
  std::map<std::string, Limits> queue_limits;
  Words required;

  YamlNode resources;
  Words modules;
  YamlNode env;
  YamlNode setup;
  YamlNode directives;
  /// By raw text in its directives, chunks or template, whatever a job's resources say.
  bool always_asks_for_gpus = false;

  [[nodiscard]] bool omits(std::string_view request) const { return is_among(request, omit); }
  void enforce_limits(const Resources& asked) const;
  /// The strictest of the site's and the queue's, or 0.
  [[nodiscard]] size_t least_limit(const Resources& asked, size_t Limits::*limit) const;
};

/// A template or site profile that was compiled in, by its path in the source tree.
std::string_view built_in_text(std::string_view path);

/// A built-in site by name, or a profile by path.
Site load_site(const std::string& name_or_path);

/// GPUBATCH_SITE, else the user's own profile, else the scheduler whose commands are on PATH.
std::string default_site();

/// Whether raw text for a scheduler asks for GPUs.
bool is_gpu_request(const std::string& line);

/// Refuses what is not a map from variables' names to text.
void check_env(const YamlNode& env);

}  // namespace gpubatch::batch
