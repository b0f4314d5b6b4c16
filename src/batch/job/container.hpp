#pragma once

#include "batch/job/expansion.hpp"

namespace gpubatch::batch {

struct Job;
class PointText;

/// The image that a command runs in.
struct Container {
  struct Mount {
    std::string outside;
    std::string inside;
    bool is_read_only = false;

    /// As both Apptainer and Pyxis read it.
    [[nodiscard]] std::string text() const;
  };

  Container(const Job& job, const PointText& text);

  /// A path, or a name in a registry.
  std::string image;
  /// The run's folder and the job file's, and then the job's own. They may hold run_folder_sign.
  std::vector<Mount> mounts;
};

/// What goes before a command for Apptainer to run it. Nothing for a job that does not use that.
Words apptainer_words(const Job& job, bool has_gpus);

/// Refuses a folder that cannot be named in a mount.
void require_mountable(const std::string& path, const Place& place);

}  // namespace gpubatch::batch
