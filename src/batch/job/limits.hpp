#pragma once

#include <map>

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
  /// Of an array's points that run at once.
  size_t max_parallel = 0;
  /// Of an array's elements. On Slurm, its indices stay below this too.
  size_t array_size = 0;
  /// Of one user, queued or running.
  size_t jobs = 0;

  /// `owner` is whose limits these are, for the message: "site gadi".
  void enforce(const Resources& resources, const std::string& owner) const;
};

}  // namespace gpubatch::batch
