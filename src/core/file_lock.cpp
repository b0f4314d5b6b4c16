#include "core/file_lock.hpp"

#include <fcntl.h>
#include <sys/file.h>

#include <cerrno>

namespace gpubatch {
namespace {

Lock outcome_of(int result) {
  if (result == 0) return Lock::taken;
  return errno == EAGAIN || errno == EACCES ? Lock::held_by_another : Lock::unsupported;
}

}  // namespace

Lock try_lock(const File& file) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return outcome_of(fcntl(file.descriptor(), F_SETLK, &whole));
}

Lock try_lock_folder(const File& folder) {
  return outcome_of(flock(folder.descriptor(), LOCK_EX | LOCK_NB));
}

}  // namespace gpubatch
