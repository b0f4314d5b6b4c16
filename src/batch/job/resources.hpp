#pragma once

#include <memory>

#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// What a job asks for, in no scheduler's terms. Empty text and zero mean "not asked for".
struct Resources {
  /// `fallback` is the place to blame for a value that was never written.
  Resources(YamlNode keys, Place fallback);

  size_t nodes = 1;
  size_t gpus_per_node = 0;
  size_t ranks_per_node = 1;
  size_t cpus_per_rank = 1;
  size_t bytes_per_rank = 0;
  size_t seconds = 0;
  std::string account;
  std::string queue;
  std::string qos;
  std::string gpu_type;
  std::string reservation;
  Words nodelist;
  bool exclusive = false;

  [[nodiscard]] size_t ranks() const { return nodes * ranks_per_node; }
  [[nodiscard]] size_t cpus_per_node() const { return ranks_per_node * cpus_per_rank; }
  [[nodiscard]] size_t bytes_per_node() const { return ranks_per_node * bytes_per_rank; }

  [[nodiscard]] const YamlNode& written() const { return *written_; }
  [[noreturn]] void refuse(const std::string& key, const std::string& message) const;

 private:
  /// Shared, since each point of a sweep has a copy. Its place is the fallback.
  std::shared_ptr<const YamlNode> written_;
};

const Words& resource_keys();

/// Refuses one of those keys at the top of a job file or a site profile.
void refuse_stray_resources(const YamlNode& file);

/// Lays `over` on `base`. A layer that gives GPUs or ranks per node alone replaces both.
void overlay_resources(YamlNode& base, const YamlNode& over);

/// The same for a job's or site's keys. Maps are merged to that `depth`, and the rest is replaced.
void overlay_settings(YamlNode& base, const YamlNode& over, size_t depth);

/// Whole seconds, at least one.
size_t read_walltime(const YamlNode& node);
/// Bytes, written with a unit.
size_t read_memory(const YamlNode& node);

/// "36:00:00": the one form that every scheduler reads alike.
std::string format_walltime(size_t seconds);

}  // namespace gpubatch::batch
