#pragma once

#include <filesystem>

#include "batch/job/expansion.hpp"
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
  Matches matches{};

  /// Empty unless the job is a step of a pipeline.
  std::string step{};
  /// The steps that it names under `after`, and those with all that they come after.
  Words after{};
  Words earlier_steps{};

  /// Null for a command.
  const Description* workload = nullptr;
};

/// One job, or a pipeline's steps, each after those that it waits for. Checks all that needs no
/// site. `changes` are the arguments of --set.
std::vector<JobFile> read_job_file(const std::filesystem::path& path, const Words& changes);
/// The same, given the file's text.
std::vector<JobFile> parse_job_file(const std::string& text, const std::filesystem::path& path,
                                    const Words& changes);

/// Whether the key of a job file means anything beside the workload or command of `job`.
bool suits_program(std::string_view key, const YamlNode& job);

/// Changes a job as the argument KEY=VALUE of --set says, which stands at `place`.
void apply_change(YamlNode& root, const std::string& change, const Place& place);

/// A job for each entry of the file's `steps`, with the other keys as defaults and the file's
/// changes on top. Each comes after those that it waits for, and otherwise as written.
std::vector<JobFile> split_into_steps(const JobFile& file);

}  // namespace gpubatch::batch
