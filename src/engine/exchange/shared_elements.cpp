#include "engine/exchange/shared_elements.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

namespace gpubatch::engine {
namespace {

/// How a rank on rank 0's host reaches a file that may have no name.
struct OpenFile {
  pid_t process = 0;
  int descriptor = -1;
  dev_t device = 0;
  ino_t inode = 0;

  static OpenFile of(const File& file) {
    struct stat status {};
    if (fstat(file.descriptor(), &status) != 0) return {};
    return {getpid(), file.descriptor(), status.st_dev, status.st_ino};
  }

  /// Empty where that process is not to be seen, as from another container.
  [[nodiscard]] std::string path() const {
    const std::string path = fmt::format("/proc/{}/fd/{}", process, descriptor);
    struct stat status {};
    const bool is_same =
        stat(path.c_str(), &status) == 0 && status.st_dev == device && status.st_ino == inode;
    return is_same ? path : "";
  }
};

}  // namespace

void SharedElements::open(const mpi::Communicator& ranks, const Job& job, io::OutputArray* array) {
  if (array != nullptr) elements = &array->elements();
  if (ranks.size() == 1) return;
  const bool is_distant = job.placement.host_leader != 0;
  struct Invitation {
    OpenFile file;
    io::ElementFile::ElementLayout layout;
    bool stands = false;
  } invitation;
  std::string name;
  if (array != nullptr) {
    invitation = {OpenFile::of(elements->file()), elements->layout(),
                  job.settings.distribution != Distribution::scatter};
    name = elements->file().name();
  }
  ranks.broadcast_bytes(std::as_writable_bytes(std::span(&invitation, 1)));
  if (!invitation.stands) return;
  name = ranks.broadcast(name);
  const auto try_path = [&](const std::string& path) {
    File opened(::open(path.c_str(), O_RDWR | O_CLOEXEC), name);
    if (opened.descriptor() < 0) return;
    elements = &own.emplace(file.emplace(std::move(opened)), invitation.layout);
  };
  if (array == nullptr && !is_distant) try_path(invitation.file.path());
  if (!ranks.any(is_distant)) return;

  const auto offer = [&](const std::filesystem::path& lent) {
    const std::string path = ranks.broadcast(lent.empty() ? "" : absolute(lent).string());
    const io::ElementFile::ElementLayout& layout = invitation.layout;
    if (elements == nullptr && layout.offset % size_of(layout.dtype) == 0) try_path(path);
    has_distant_users = ranks.any(is_distant && own);
  };
  if (array != nullptr) return array->lend_name(offer);
  offer({});
}

}  // namespace gpubatch::engine
