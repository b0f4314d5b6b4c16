#pragma once

#include <filesystem>
#include <string>

namespace gpubatch::batch {

/// The jobs that have followed a point's first one. Only those jobs write it, each to its point's
/// own folder, so the points of a sweep never compete for one file.
struct Chain {
  /// Empty if the folder has none.
  static Chain load(const std::filesystem::path& folder);
  void save(const std::filesystem::path& folder) const;

  bool operator==(const Chain&) const = default;

  size_t restarts = 0;
  /// The newest job, if the scheduler gave it an id of its own.
  std::string job_id;
  /// Why the point will never start, if a run that it waited for did not complete.
  std::string abandoned;
  size_t retries = 0;
};

}  // namespace gpubatch::batch
