#pragma once

#include <filesystem>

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
};

/// Checks all that needs no site. `changes` are the arguments of --set, and `workloads` the names
/// that this build has.
JobFile read_job_file(const std::filesystem::path& path, const Words& changes,
                      const Words& workloads);
/// The same, given the file's text.
JobFile parse_job_file(const std::string& text, const std::filesystem::path& path,
                       const Words& changes, const Words& workloads);

}  // namespace gpubatch::batch
