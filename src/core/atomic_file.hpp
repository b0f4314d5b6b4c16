#pragma once

#include <filesystem>
#include <string_view>

#include "core/file.hpp"

namespace gpubatch {

/// Throws InputError unless a file of `bytes` can be put at `path`. Writes nothing.
void require_writable(const std::filesystem::path& path, size_t bytes = 0);

/// The folder that a file at `path` is in, or would be in, following links.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// Makes the renames and removals in a folder last through a power cut.
void sync_folder(const std::filesystem::path& folder);

/// Gives an open file a further, hidden name in `folder`, which no file has had before. Empty if
/// the file system cannot.
std::filesystem::path link_under_new_name(const File& file, const std::filesystem::path& folder);

/// A file that appears whole or not at all. What stood at its path is untouched until commit().
class AtomicFile {
 public:
  explicit AtomicFile(const std::filesystem::path& path);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] const File& file() const { return file_; }

  /// Where other hosts find the draft. From now on, a kill leaves it behind.
  const std::filesystem::path& name_draft();

  /// Takes on the contents of a finished file, which stays where it is: by a link if it can.
  void adopt(const File& finished);
  void copy_from(const File& source);

  /// Syncs the file and renames it into place.
  void commit();

 private:
  File create(const std::string& name);

  std::filesystem::path target_;
  std::filesystem::path draft_;
  bool draft_is_named_ = false;
  File file_;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view text);

}  // namespace gpubatch
