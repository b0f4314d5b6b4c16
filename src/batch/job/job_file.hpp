#pragma once

#include <filesystem>

#include "batch/workloads.hpp"
#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// A job as the user wrote it, changed by --set, before any site has a say.
struct JobFile {
  /// Absolute, with no links in its folder.
  std::filesystem::path path;
  YamlNode root;
  /// What `root` was made from, so that `resume` can make it again.
  std::string text;
  Words changes;
  /// Null for a command.
  const Description* workload = nullptr;
};

/// Checks all that needs no site. `changes` are the arguments of --set.
JobFile read_job_file(const std::filesystem::path& path, const Words& changes);
/// The same, given the file's text.
JobFile parse_job_file(const std::string& text, const std::filesystem::path& path,
                       const Words& changes);

}  // namespace gpubatch::batch
