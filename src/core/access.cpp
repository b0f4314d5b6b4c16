#include "core/access.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>

#include "core/error.hpp"

namespace gpubatch {
namespace {

constexpr const char* acl_attribute = "system.posix_acl_access";

}  // namespace

std::optional<Access> Access::of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  std::string acl(XATTR_SIZE_MAX, '\0');
  const ssize_t bytes = getxattr(path.c_str(), acl_attribute, acl.data(), acl.size());
  return Access{status.st_mode & 0777U, status.st_gid,
                acl.substr(0, static_cast<size_t>(std::max<ssize_t>(bytes, 0)))};
}

Access Access::of(const File& file) {
  return of(fmt::format("/proc/self/fd/{}", file.descriptor())).value_or(Access{});
}

// File systems without modes or ACLs refuse these calls, and the contents matter more.
void Access::give_to(const File& file) const {
  const int descriptor = file.descriptor();
  const bool has_group = !group || fchown(descriptor, static_cast<uid_t>(-1), *group) == 0;
  const bool has_acl = has_group && !acl.empty() &&
                       fsetxattr(descriptor, acl_attribute, acl.data(), acl.size(), 0) == 0;
  if (!has_acl) static_cast<void>(fremovexattr(descriptor, acl_attribute));  // its folder's
  const mode_t as_everybody = mode & (0707U | mode << 3U);
  static_cast<void>(
      fchmod(descriptor, has_group && (has_acl || acl.empty()) ? mode : as_everybody));
}

void Access::give_to_draft(const File& file) const {
  Access{mode | 0600U, group, acl}.give_to(file);
}

File create_anew(const std::filesystem::path& path, const std::optional<Access>& access) {
  static_cast<void>(unlink(path.c_str()));  // If one stays, the next call fails.
  File file(open(path.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, access ? 0600 : 0666),
            path.string());
  if (file.descriptor() < 0)
    throw Error(fmt::format("cannot write {}: {}", file.name(), errno_text()));
  if (access) access->give_to_draft(file);
  return file;
}

}  // namespace gpubatch
