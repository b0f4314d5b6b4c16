#pragma once

#include "batch/job/job_file.hpp"

namespace gpubatch::batch {

/// The files and folders that a run keeps as they were when it was submitted.
struct Snapshot {
  struct Entry {
    std::filesystem::path original;
    /// The path of the copy, relative to the run's folder.
    std::filesystem::path copy;
    Place place;
  };

  Snapshot() = default;
  /// `run_folder` is how a point's text names its run's folder.
  Snapshot(JobFile& file, std::string run_folder);

  /// The copy of what lies at an absolute path, if it is in the snapshot; else `path`.
  [[nodiscard]] std::string redirected(const std::string& path) const;
  /// The names of what the snapshot puts directly into the run's folder.
  [[nodiscard]] Words names() const;

  std::vector<Entry> entries;

 private:
  std::string run_folder_;
};

}  // namespace gpubatch::batch
