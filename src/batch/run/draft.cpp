#include "batch/run/draft.hpp"

#include <fmt/format.h>

#include "core/atomic_file.hpp"
#include "core/error.hpp"

namespace gpubatch::batch {

Draft::~Draft() {
  for (; !changes_.empty(); changes_.pop_back()) {
    const Change& change = changes_.back();
    if (!change.former_text) {
      std::error_code ignored;
      std::filesystem::remove(change.path, ignored);
      continue;
    }
    try {
      write_file_atomically(change.path, *change.former_text);
    } catch (const std::exception& error) {
      print_message(fmt::format("gpubatch: cannot put a file back: {}\n", error.what()));
    }
  }
}

bool Draft::make_folder(const std::filesystem::path& path) {
  if (std::error_code unknown; path.empty() || std::filesystem::exists(path, unknown)) return false;
  make_folder(path.parent_path());
  std::error_code error;
  const bool is_new = std::filesystem::create_directory(path, error);
  if (error) throw InputError(fmt::format("cannot make {}: {}", path.string(), error.message()));
  if (is_new) changes_.push_back({path, {}});
  return is_new;
}

void Draft::write(const std::filesystem::path& path, std::string_view text) {
  keep_a_copy(path);
  write_file_atomically(path, text);
}

void Draft::copy(const std::filesystem::path& original, const std::filesystem::path& path) {
  changes_.push_back({path, {}});
  std::error_code error;
  if (std::filesystem::is_directory(original, error)) {
    // Only a link leads here. It may lead in a circle, so it stays a link.
    std::filesystem::create_directory_symlink(std::filesystem::canonical(original), path, error);
  } else {
    std::filesystem::copy_file(original, path, error);
  }
  if (error)
    throw InputError(fmt::format("cannot copy {}: {}", original.string(), error.message()));
}

void Draft::remove(const std::filesystem::path& path) {
  if (!stamp_of(path)) return;
  keep_a_copy(path);
  std::filesystem::remove(path);
}

void Draft::keep_a_copy(const std::filesystem::path& path) {
  Change change{path, {}};
  if (stamp_of(path)) change.former_text = File::open(path).read_text(0, SIZE_MAX);
  changes_.push_back(std::move(change));
}

}  // namespace gpubatch::batch
