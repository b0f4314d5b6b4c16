#include "core/drafts.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <mntent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <memory>
#include <random>
#include <string_view>

namespace gpubatch {
namespace {

namespace fs = std::filesystem;

/// Whether every host that writes to the folder sees the locks that the others take there.
bool has_shared_locks(const fs::path& folder) {
  constexpr std::array<std::string_view, 12> types{"ext4", "xfs",    "btrfs",   "zfs",
                                                   "f2fs", "tmpfs",  "overlay", "nfs",
                                                   "nfs4", "lustre", "gpfs",    "ceph"};
  constexpr std::array local_options{"nolock", "local_lock=all", "local_lock=posix", "localflock"};
  std::error_code unknown;
  const std::string path = (fs::canonical(folder, unknown) / "").string();
  const std::unique_ptr<FILE, int (*)(FILE*)> mounts(setmntent("/proc/self/mounts", "re"),
                                                     endmntent);
  bool are_shared = false;
  size_t longest = 0;
  mntent mount{};
  std::array<char, 4096> line{};
  while (mounts && getmntent_r(mounts.get(), &mount, line.data(), line.size()) != nullptr) {
    const std::string top = (fs::path(mount.mnt_dir) / "").string();
    if (!path.starts_with(top) || top.size() < longest) continue;
    longest = top.size();
    are_shared = std::ranges::count(types, std::string_view(mount.mnt_type)) > 0 &&
                 std::ranges::all_of(local_options, [&](const char* option) {
                   return hasmntopt(&mount, option) == nullptr;
                 });
  }
  return are_shared;
}

/// How the names begin of the drafts whose locks this process can see. Empty if there are none.
std::string prefix_in(const fs::path& folder) {
  if (has_shared_locks(folder)) return ".gpubatch-shared-";
  std::string kernel;
  std::ifstream("/proc/sys/kernel/random/boot_id") >> kernel;
  return kernel.empty() ? "" : fmt::format(".gpubatch-{}-", kernel);
}

fs::path new_name(const fs::path& folder, const std::string& prefix) {
  std::random_device random;
  return folder / fmt::format("{}{:08x}{:08x}.part", prefix.empty() ? ".gpubatch-" : prefix,
                              random(), random());
}

/// The locks belong to the open file, so closing another descriptor of it does not end them.
bool is_abandoned(const fs::path& draft) {
  const File file(open(draft.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC), draft);
  struct stat status {};
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return fstat(file.descriptor(), &status) == 0 && status.st_uid == geteuid() &&
         fcntl(file.descriptor(), F_OFD_GETLK, &whole) == 0 && whole.l_type == F_UNLCK;
}

}  // namespace

fs::path claim_draft_name(const File& file, const fs::path& folder) {
  struct flock whole {};
  whole.l_type = F_RDLCK;
  const bool is_locked = fcntl(file.descriptor(), F_OFD_SETLK, &whole) == 0;
  return new_name(folder, is_locked ? prefix_in(folder) : "");
}

fs::path unclaimed_draft_name(const fs::path& folder) { return new_name(folder, ""); }

fs::path folder_of_draft(const fs::path& draft) { return draft.string() + ".d"; }

void remove_abandoned_drafts(const fs::path& folder) {
  const std::string prefix = prefix_in(folder);
  if (prefix.empty()) return;
  // It only frees disk, so a failure loses nothing.
  std::error_code ignored;
  for (fs::directory_iterator file(folder, ignored), end; file != end; file.increment(ignored)) {
    const std::string name = file->path().filename();
    if (!name.starts_with(prefix) || !name.ends_with(".part") || !is_abandoned(file->path()))
      continue;
    fs::remove_all(folder_of_draft(file->path()), ignored);
    fs::remove(file->path(), ignored);
  }
}

}  // namespace gpubatch
