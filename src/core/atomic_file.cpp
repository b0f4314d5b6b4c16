#include "core/atomic_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <utility>

#include "core/error.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

namespace fs = std::filesystem;

/// Follows links, dangling ones too, so that writing through a link keeps the link.
fs::path final_target(fs::path path) {
  constexpr int most_links = 40;
  std::error_code ignored;
  for (int link = 0; link < most_links && fs::is_symlink(path, ignored); ++link) {
    path = path.parent_path() / fs::read_symlink(path);
  }
  return path;
}

std::string draft_name() {
  std::random_device random;
  return fmt::format(".gpubatch-{:08x}{:08x}.part", random(), random());
}

int link_open_file(const File& file, const fs::path& path) {
  const std::string self = fmt::format("/proc/self/fd/{}", file.descriptor());
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, path.c_str(), AT_SYMLINK_FOLLOW);
}

}  // namespace

fs::path folder_of(const fs::path& path) {
  const fs::path target = final_target(path);
  return target.has_parent_path() ? target.parent_path() : ".";
}

void require_writable(const fs::path& path, size_t bytes) {
  const auto refuse = [&](const std::string& reason, bool missing = false) {
    throw InputError(fmt::format("cannot write {}: {}", path.string(), reason),
                     {.missing = missing});
  };
  if (path.empty()) refuse("the name is empty");
  struct stat status {};
  if (stat(path.c_str(), &status) == 0) {
    if (!S_ISREG(status.st_mode)) refuse("it exists and is not a regular file");
    if (access(path.c_str(), W_OK) != 0) refuse(errno_text());
  } else if (errno != ENOENT) {
    refuse(errno_text());
  }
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
  const fs::path path = folder / draft_name();
  return link_open_file(file, path) == 0 ? path : fs::path();
}

AtomicFile::AtomicFile(const fs::path& path)
    : target_(final_target(path)),
      draft_(folder_of(path) / draft_name()),
      file_(create(path.string())) {}

File AtomicFile::create(const std::string& name) {
  // An unnamed draft leaves nothing behind a killed job, but NFS and Lustre have none.
  int descriptor = open(draft_.parent_path().c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0666);
  if (descriptor < 0) {
    descriptor = open(draft_.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0666);
    if (descriptor < 0) throw InputError(fmt::format("cannot write {}: {}", name, errno_text()));
    draft_is_named_ = true;
  }
  return {descriptor, name};
}

AtomicFile::~AtomicFile() {
  if (draft_is_named_) unlink(draft_.c_str());
}

const fs::path& AtomicFile::name_draft() {
  if (!draft_is_named_ && link_open_file(file_, draft_) != 0)
    throw Error(fmt::format("cannot write {}: {}", file_.name(), errno_text()));
  draft_is_named_ = true;
  return draft_;
}

void AtomicFile::adopt(const File& finished) {
  // By its descriptor, since its name may be another file's by now.
  const fs::path linked = link_under_new_name(finished, draft_.parent_path());
  if (linked.empty()) return copy_from(finished);
  if (std::exchange(draft_is_named_, true)) unlink(draft_.c_str());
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
  if (struct stat replaced{}; stat(target_.c_str(), &replaced) == 0) {
    // File systems without modes refuse this; the contents matter more.
    static_cast<void>(fchmod(file_.descriptor(), replaced.st_mode & 0777U));
  }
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
