#include "core/atomic_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstdio>
#include <utility>
#include <vector>

#include "core/drafts.hpp"
#include "core/error.hpp"

namespace gpubatch {

namespace fs = std::filesystem;

AtomicFolder::AtomicFolder(const fs::path& path, std::optional<Access> of_files)
    : target_(final_target(path)),
      of_folders_(Access::of(target_)),
      of_files_(std::move(of_files)),
      claim_(path, Access{}),
      draft_(folder_of_draft(claim_.name_draft())) {
  make_folder({});
}

AtomicFolder::~AtomicFolder() {
  std::error_code ignored;  // It only frees disk.
  fs::remove_all(draft_, ignored);
}

void AtomicFolder::fail() const {
  throw Error(fmt::format("cannot write {}: {}", claim_.file().name(), errno_text()));
}

void AtomicFolder::make_folder(const fs::path& name) const {
  const fs::path path = draft_ / name;
  const auto make = [&] { return mkdir(path.c_str(), of_folders_ ? 0700 : 0777) == 0; };
  if (!make()) {
    if (errno == EEXIST) return;
    if (errno != ENOENT || name.empty()) fail();
    make_folder(name.parent_path());
    if (!make() && errno != EEXIST) fail();
  }
  if (!of_folders_) return;
  const File folder(open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), path.string());
  Access{of_folders_->mode | 0700U, of_folders_->group, of_folders_->acl}.give_to(folder);
}

void AtomicFolder::add(const fs::path& name, std::string_view bytes) const {
  const auto create = [&] {
    return open((draft_ / name).c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                of_files_ ? 0600 : 0666);
  };
  int descriptor = create();
  if (descriptor < 0 && errno == ENOENT) {
    make_folder(name.parent_path());
    descriptor = create();
  }
  if (descriptor < 0) fail();
  const File file(descriptor, claim_.file().name());
  if (of_files_) of_files_->give_to(file);
  file.write_text(0, bytes);
  file.start_sync(0, bytes.size());
}

void AtomicFolder::move(const fs::path& from, const fs::path& to) const {
  if (std::rename((draft_ / from).c_str(), (draft_ / to).c_str()) != 0) fail();
}

void AtomicFolder::sync(ThreadPool& threads) const {
  constexpr size_t synced_at_once = 4096;
  std::vector<fs::directory_entry> entries;
  const auto sync_entries = [&] {
    threads.for_each(entries.size(), [&](size_t i, size_t) {
      if (entries[i].is_directory()) return sync_folder(entries[i]);
      File::open(entries[i]).renamed(claim_.file().name()).sync();
    });
    entries.clear();
  };
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(draft_)) {
    entries.push_back(entry);
    if (entries.size() == synced_at_once) sync_entries();
  }
  sync_entries();
  sync_folder(draft_);
}

void AtomicFolder::commit() {
  const auto renames = [](const fs::path& from, const fs::path& to) {
    return std::rename(from.c_str(), to.c_str()) == 0;
  };
  if (renames(draft_, target_)) return;
  if (errno != ENOTEMPTY && errno != EEXIST) fail();
  if (renameat2(AT_FDCWD, draft_.c_str(), AT_FDCWD, target_.c_str(), RENAME_EXCHANGE) == 0) return;
  // NFS and Lustre cannot swap. Should we be killed here, nobody removes a folder of this name.
  const fs::path aside = unclaimed_draft_name(folder_of(target_));
  if (!renames(target_, aside)) fail();
  if (renames(draft_, target_)) {
    draft_ = aside;
    return;
  }
  const int cause = errno;
  renames(aside, target_);
  errno = cause;
  fail();
}

}  // namespace gpubatch
