#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

#include "core/access.hpp"
#include "core/file.hpp"

namespace gpubatch {

/// Throws InputError unless a file of `bytes` can be put at `path`. Writes nothing.
void require_writable(const std::filesystem::path& path, size_t bytes = 0);
/// The part of that which is about its folder and disk.
void require_room(const std::filesystem::path& path, size_t bytes);

/// Follows links, dangling ones too, so that writing through a link keeps the link.
std::filesystem::path final_target(std::filesystem::path path);
/// The folder that a file at `path` is in, or would be in, following links.
std::filesystem::path folder_of(const std::filesystem::path& path);

/// Makes the renames and removals in a folder last through a power cut.
void sync_folder(const std::filesystem::path& folder);

/// Gives an open file a further name in `folder`, as a draft. Empty if the file system cannot.
std::filesystem::path link_under_new_name(const File& file, const std::filesystem::path& folder);

/// A file that appears whole or not at all. What stood at its path is untouched until commit(),
/// and the draft has its mode, group and ACL from the start.
class AtomicFile {
 public:
  /// With `access`, the file gets that, whatever it replaces.
  explicit AtomicFile(const std::filesystem::path& path, std::optional<Access> access = {});
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  [[nodiscard]] const File& file() const { return file_; }

  /// Where other hosts find the draft. From now on, a kill leaves it for a later run to remove.
  const std::filesystem::path& name_draft();

  /// Takes on the contents of a finished file, which stays where it is: by a link if it can.
  /// That file must stay open until commit().
  void adopt(const File& finished);
  void copy_from(const File& source);

  /// Syncs the file and renames it into place.
  void commit();

 private:
  File create(const std::string& name);
  /// Nothing for a new file, which is as the umask and its folder make it.
  [[nodiscard]] std::optional<Access> access() const;

  std::filesystem::path target_;
  std::optional<Access> access_;
  std::filesystem::path draft_;  // Empty while the file has no name.
  File file_;
};

void write_file_atomically(const std::filesystem::path& path, std::string_view text);

}  // namespace gpubatch
