#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/atomic_file.hpp"
#include "core/thread_pool.hpp"

namespace gpubatch {

/// A folder of files that appears whole or not at all. It takes the place of any folder at its
/// path, which is untouched until commit() and deleted afterwards.
class AtomicFolder {
 public:
  /// Its folders get the mode, group and ACL of the one that it replaces, and its files `of_files`.
  AtomicFolder(const std::filesystem::path& path, std::optional<Access> of_files);
  AtomicFolder(const AtomicFolder&) = delete;
  AtomicFolder& operator=(const AtomicFolder&) = delete;
  ~AtomicFolder();

  /// Makes a file, and the folders on the way to it. From any thread.
  void add(const std::filesystem::path& name, std::string_view bytes) const;
  void move(const std::filesystem::path& from, const std::filesystem::path& to) const;
  /// Gets all that was added onto the disk.
  void sync(ThreadPool& threads) const;
  void commit();

 private:
  void make_folder(const std::filesystem::path& name) const;
  [[noreturn]] void fail() const;

  std::filesystem::path target_;
  std::optional<Access> of_folders_;
  std::optional<Access> of_files_;
  AtomicFile claim_;  // Holds the draft's lock, since that of a folder is not seen by other hosts.
  std::filesystem::path draft_;
};

}  // namespace gpubatch
