#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "core/drafts.hpp"
#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch {

namespace fs = std::filesystem;

fs::path final_target(fs::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int link = 0; link < most_links && fs::is_symlink(path, ignored); ++link) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

fs::path folder_of(const fs::path& path) {
  const fs::path target = final_target(path);
  return target.has_parent_path() ? target.parent_path() : ".";
}

void require_writable(const fs::path& path, size_t bytes) {
  const auto refuse = [&](const std::string& reason) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), reason));
  };
  if (path.empty()) refuse("the name is empty");
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) refuse("it exists and is not a regular file");
    if (access(path.c_str(), W_OK) != 0) refuse(errno_text());
  } else if (errno != ENOENT) {
    refuse(errno_text());
  }
  require_room(path, bytes);
}

void require_room(const fs::path& path, size_t bytes) {
  const auto refuse = [&](const std::string& reason, bool missing = false) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), reason),
                     {.missing = missing});
  };
  const fs::path folder = folder_of(path);
  if (access(folder.c_str(), W_OK | X_OK) != 0) {
    if (errno == ENOENT) refuse("the folder " + folder.string() + " does not exist", true);
    refuse(errno_text());
  }
  std::error_code unknown;
  const fs::space_info space = fs::space(folder, unknown);
  if (!unknown && space.capacity > 0 && bytes > space.available) {
    refuse(fmt::format("it needs {} ({} bytes), but the disk has {} of free space",
                       format_size(bytes), bytes, format_size(space.available)));
  }
}

void sync_folder(const fs::path& folder) {
  const File opened(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC), folder.string());
  // Some network file systems cannot sync a folder, and need not.
  if (opened.descriptor() < 0 || (fsync(opened.descriptor()) != 0 && errno != EINVAL)) {
    throw Error(fmt::format("cannot sync {}: {}", opened.name(), errno_text()));
  }
}

fs::path link_under_new_name(const File& file, const fs::path& folder) {
  const fs::path path = claim_draft_name(file, folder);
  const std::string self = fmt::format("/proc/self/fd/{}", file.descriptor());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW) == 0
             ? path
             : fs::path();
}

AtomicFile::AtomicFile(const fs::path& path, std::optional<Access> access)
    : target_(final_target(path)), access_(std::move(access)), file_(create(path.string())) {}

std::optional<Access> AtomicFile::access() const { return access_ ? access_ : Access::of(target_); }

File AtomicFile::create(const std::string& name) {
  const fs::path folder = folder_of(target_);
  const std::optional<Access> wanted = access();
  const mode_t mode = wanted ? 0600 : 0666;
  // An unnamed draft leaves nothing behind a killed job, but NFS and Lustre have none.
  File file(open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode), name);
  if (file.descriptor() < 0) {
    draft_ = unclaimed_draft_name(folder);
    file = File(open(draft_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode), name);
    if (file.descriptor() < 0)
      throw InputError(fmt::format("cannot write {}: {}", name, errno_text()));
    if (const fs::path claimed = claim_draft_name(file, folder);
        rename(draft_.c_str(), claimed.c_str()) == 0)
      draft_ = claimed;
  }
  if (wanted) wanted->give_to_draft(file);
  return file;
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

const fs::path& AtomicFile::name_draft() {
  if (draft_.empty()) draft_ = link_under_new_name(file_, folder_of(target_));
  if (draft_.empty()) throw Error(fmt::format("cannot write {}: {}", file_.name(), errno_text()));
  return draft_;
}

void AtomicFile::adopt(const File& finished) {
  Access::of(file_).give_to_draft(finished);
  // By its descriptor, since its name may be another file's by now.
  const fs::path linked = link_under_new_name(finished, folder_of(target_));
  if (linked.empty()) return copy_from(finished);
  if (!draft_.empty()) unlink(draft_.c_str());
  draft_ = linked;
  file_ = File::open_for_update(draft_).renamed(file_.name());
}

void AtomicFile::copy_from(const File& source) {
  const Split blocks{{0, source.stamp().bytes}, mib};
  for (size_t i = 0; i < blocks.parts(); ++i) {
    file_.write_text(blocks[i].first, source.read_text(blocks[i].first, blocks[i].count));
  }
}

void AtomicFile::commit() {
  if (const std::optional<Access> wanted = access()) wanted->give_to(file_);
  file_.sync();
  if (rename(name_draft().c_str(), target_.c_str()) != 0)
    throw Error(fmt::format("cannot write {}: {}", file_.name(), errno_text()));
  // The draft's name outlives a rename onto another link to the same file; the destructor clears
  // it.
}

void write_file_atomically(const fs::path& path, std::string_view text) {
  AtomicFile draft(path);
  draft.file().write_text(0, text);
  draft.commit();
}

}  // namespace gpubatch
