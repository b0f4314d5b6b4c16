#pragma once

#include <filesystem>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "core/access.hpp"
#include "core/file.hpp"

namespace gpubatch::engine {

/// The container of a checkpoint's state: a text, and then bytes, under a version and a checksum.
/// docs/checkpoints.md gives the layout.
class StateFile {
 public:
  /// The first bytes of a file.
  struct Prefix {
    const File* file;
    size_t bytes;
  };

  /// Replaces the file at `path` only once the new one is on disk. `earlier` goes before `blocks`.
  static void write(
      const std::filesystem::path& path, const std::string& text,
      const std::vector<std::span<const std::byte>>& blocks,
      const std::function<void()>& last_check = [] {}, const std::optional<Access>& access = {},
      Prefix earlier = {});

  /// Throws InputError if the file is damaged, or from a later release.
  explicit StateFile(const std::filesystem::path& path);

  [[nodiscard]] size_t format() const { return format_; }
  [[nodiscard]] const std::string& text() const { return text_; }
  void read_next(std::span<std::byte> block);

 private:
  File file_;
  size_t format_ = 0;
  std::string text_;
  size_t position_ = 0;
};

}  // namespace gpubatch::engine
