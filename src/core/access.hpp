#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>

#include "core/file.hpp"

namespace gpubatch {

/// Who may use a file. By default, only its owner.
struct Access {
  mode_t mode = 0600;
  std::optional<gid_t> group{};
  std::string acl{};  // The bytes in which Linux stores it.

  /// Nothing if no file is there.
  static std::optional<Access> of(const std::filesystem::path& path);
  static Access of(const File& file);

  /// Where the file cannot have the group, its own group gets no more than everybody has.
  void give_to(const File& file) const;
  /// The same, but its owner may always read and write it, as the other ranks of a job do.
  void give_to_draft(const File& file) const;

  bool operator==(const Access&) const = default;
};

/// In place of any file at that path, so that nobody else has it open. With no `access`, it is as
/// the umask and its folder make it.
File create_anew(const std::filesystem::path& path, const std::optional<Access>& access = {});

}  // namespace gpubatch
