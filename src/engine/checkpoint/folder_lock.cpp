#include "engine/checkpoint/folder_lock.hpp"

#include <fmt/format.h>

#include <random>
#include <thread>

#include "core/atomic_file.hpp"
#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"

namespace gpubatch::engine {
namespace {

File lock_folder(const std::filesystem::path& folder) {
  std::filesystem::create_directory(folder);
  File lock = File::open_for_update(folder / FolderLock::lock_name);
  // The ranks of a job that was just killed may take a moment to go.
  constexpr double patience_seconds = 3;
  for (const Stopwatch waiting; try_lock(lock) == LockResult::held_by_another;) {
    if (waiting.seconds() > patience_seconds) {
      throw InputError(fmt::format("another job is using the checkpoint in {}", folder.string()));
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return lock;
}

}  // namespace

FolderLock::FolderLock(std::filesystem::path folder)
    : folder_(std::move(folder)), lock_(lock_folder(folder_)) {}

FolderLock::~FolderLock() {
  // If it stays, the next job only takes more care than it needs to.
  if (std::error_code ignored; is_own()) std::filesystem::remove(name_path(), ignored);
}

bool FolderLock::acquire() {
  const bool is_occupied = std::filesystem::exists(name_path());
  std::random_device random;
  name_ = fmt::format("{} {:08x}{:08x}\n", host_name(), random(), random());
  write_file_atomically(name_path(), name_);
  return is_occupied;
}

bool FolderLock::is_own() const noexcept { return is_held(folder_, name_); }

bool FolderLock::is_held(const std::filesystem::path& folder, const std::string& name) noexcept {
  try {
    return !name.empty() && File::open(folder / owner_name).read_text(0, name.size()) == name;
  } catch (const std::exception&) {
    return false;
  }
}

void FolderLock::require_own() const {
  if (is_own()) return;
  throw Error(
      fmt::format("another job has taken over the checkpoint in {}, which the file system's locks "
                  "did not prevent; "
                  "give each job a folder of its own",
                  folder_.string()));
}

}  // namespace gpubatch::engine
