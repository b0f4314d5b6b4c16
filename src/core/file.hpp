#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>

#include "core/arithmetic.hpp"

namespace gpubatch {

/// Tells one file, as it is now, from another or from its later self. Hosts that share a file
/// system agree on it, which they do not on device and inode numbers.
struct FileStamp {
  size_t bytes = 0;
  std::int64_t modified_nanoseconds = 0;

  bool operator==(const FileStamp&) const = default;
};

/// Gives nothing if `path` is not a regular file that this process may read.
std::optional<FileStamp> stamp_of(const std::filesystem::path& path);

/// An open regular file. Reads and writes are whole or throw, and may come from many threads.
class File {
 public:
  /// Takes over `descriptor`; `name` is what messages call the file.
  File(int descriptor, std::string name);
  File(File&& other) noexcept;
  File& operator=(File&& other) noexcept;
  ~File();

  /// Throws InputError if the file cannot be read.
  static File open(const std::filesystem::path& path);
  /// Makes the file if it is not there.
  static File open_for_update(const std::filesystem::path& path);
  /// A file with no name, which vanishes when it is closed or its process is killed.
  static File scratch(const std::filesystem::path& folder);

  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] FileStamp stamp() const;
  /// The same file, which messages now call `name`.
  [[nodiscard]] File renamed(std::string name) &&;

  void read(size_t offset, std::span<std::byte> bytes) const;
  /// Gives `count` bytes, or fewer where the file ends.
  [[nodiscard]] std::string read_text(size_t offset, size_t count) const;
  void write(size_t offset, std::span<const std::byte> bytes) const;
  void write_text(size_t offset, std::string_view text) const;
  /// Claims disk space now, so that a full disk shows before the work and not after.
  void reserve(size_t bytes) const;
  void truncate(size_t bytes) const;
  /// Starts writing part of the file to disk, so that sync() finds less to wait for.
  void start_sync(size_t offset, size_t bytes) const;
  void sync() const;
  /// Drops what this host has cached of the file, which another host may have written since.
  void forget_cache() const;

 private:
  int descriptor_;
  std::string name_;
};

/// The outcome of a lock that does not wait. The kernel drops a lock when the file is closed or its
/// process ends. Many shared file systems have no locks, each with an error of its own.
enum class LockResult { taken, held_by_another, unsupported };

/// Uses fcntl, which holds between hosts on GPFS, Lustre and NFS. The file must be open for
/// writing, and only once in this process.
LockResult try_lock(const File& file);
/// Uses flock, the only lock that a folder can have. It may hold on this host alone.
LockResult try_lock_folder(const File& folder);

/// Writes to standard output, and throws if that fails.
void print_result(std::string_view text);
/// Writes to standard error.
void print_message(std::string_view text) noexcept;

}  // namespace gpubatch
