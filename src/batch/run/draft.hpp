#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace gpubatch::batch {

/// Changes to files and folders, which are taken back unless they are kept. They are taken back
/// one by one, so what anyone else has put there stays.
class Draft {
 public:
  Draft() = default;
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;
  ~Draft();

  /// False if it was there already.
  bool make_folder(const std::filesystem::path& path);
  void write(const std::filesystem::path& path, std::string_view text);
  /// Copies a file to `path`, which must not exist yet.
  void copy(const std::filesystem::path& original, const std::filesystem::path& path);
  void remove(const std::filesystem::path& path);
  /// Backs up a file that the caller is about to change by itself.
  void keep_a_copy(const std::filesystem::path& path);

  void keep() { changes_.clear(); }

 private:
  struct Change {
    std::filesystem::path path;
    /// What the file held before, or nothing if it did not exist.
    std::optional<std::string> former_text;
  };

  std::vector<Change> changes_;
};

}  // namespace gpubatch::batch
