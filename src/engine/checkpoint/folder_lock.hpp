#pragma once

#include <filesystem>
#include <string>

#include "core/file.hpp"

namespace gpubatch::engine {

/// Keeps a checkpoint's folder to one job. The lock may be missing, or may lie, so a job also
/// leaves its name there. The last to acquire it owns the folder, and any other stops when it sees
/// that.
class FolderLock {
 public:
  static constexpr const char* lock_name = "gpubatch.lock";

  /// Makes the folder, and takes its lock. Throws InputError if another job has that.
  explicit FolderLock(std::filesystem::path folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  /// Returns true if the job before has not released it: it was killed, or is still running.
  bool acquire();
  [[nodiscard]] bool is_own() const noexcept;
  void require_own() const;
  [[nodiscard]] const std::string& name() const { return name_; }
  /// Whether this process finds that name in the folder.
  [[nodiscard]] static bool is_held(const std::filesystem::path& folder,
                                    const std::string& name) noexcept;

 private:
  static constexpr const char* owner_name = "gpubatch.owner";

  [[nodiscard]] std::filesystem::path name_path() const { return folder_ / owner_name; }

  std::filesystem::path folder_;
  File lock_;
  std::string name_;
};

}  // namespace gpubatch::engine
