#include "core/file_lock.hpp"

#include <sys/file.h>

#include <cerrno>

#include "core/error.hpp"

namespace gpubatch {

Lock try_lock(const File& file) {
  while (flock(file.descriptor(), LOCK_EX | LOCK_NB) != 0) {
    if (errno == EWOULDBLOCK) return Lock::held_by_another;
    // Lustre mounted without locks, NFS with no lock daemon, or NFS asked to lock a folder.
    if (errno == ENOSYS || errno == EOPNOTSUPP || errno == ENOLCK || errno == EBADF) {
      return Lock::unsupported;
    }
    if (errno != EINTR) throw Error("cannot lock " + file.name() + ": " + errno_text());
  }
  return Lock::taken;
}

}  // namespace gpubatch
