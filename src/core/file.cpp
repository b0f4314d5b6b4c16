#include "core/file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <utility>

#include "core/error.hpp"

namespace gpubatch {
namespace {

FileStamp stamp_from(const struct stat& status) {
  return {static_cast<size_t>(status.st_size),
          status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec};
}

[[noreturn]] void fail_on(const File& file, std::string_view action) {
  throw Error(fmt::format("cannot {} {}: {}", action, file.name(), errno_text()));
}

struct stat status_of(const File& file) {
  struct stat status {};
  if (fstat(file.descriptor(), &status) != 0) fail_on(file, "examine");
  return status;
}

LockResult outcome_of(int result) {
  if (result == 0) return LockResult::taken;
  return errno == EAGAIN || errno == EACCES ? LockResult::held_by_another : LockResult::unsupported;
}

}  // namespace

std::optional<FileStamp> stamp_of(const std::filesystem::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode) ||
      access(path.c_str(), R_OK) != 0) {
    return std::nullopt;
  }
  return stamp_from(status);
}

File::File(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {}

File::File(File&& other) noexcept
    : descriptor_(std::exchange(other.descriptor_, -1)), name_(std::move(other.name_)) {}

File& File::operator=(File&& other) noexcept {
  std::swap(descriptor_, other.descriptor_);
  std::swap(name_, other.name_);
  return *this;
}

File::~File() {
  if (descriptor_ >= 0) close(descriptor_);
}

File File::open(const std::filesystem::path& path) {
  // Without O_NONBLOCK, opening a pipe would wait for a writer.
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) {
    const Blame blame{.missing = errno == ENOENT};
    throw InputError(fmt::format("cannot read {}: {}", path.string(), errno_text()), blame);
  }
  File file(descriptor, path.string());
  const mode_t mode = status_of(file).st_mode;
  if (!S_ISREG(mode)) {
    throw InputError(fmt::format("cannot read {}: it is {}, not a regular file", file.name(),
                                 S_ISDIR(mode) ? "a folder" : "a pipe or device"));
  }
  if (fcntl(descriptor, F_SETFL, 0) != 0) fail_on(file, "read");
  return file;
}

File File::open_for_update(const std::filesystem::path& path) {
  File file(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666), path.string());
  if (file.descriptor() < 0) fail_on(file, "write");
  return file;
}

File File::scratch(const std::filesystem::path& folder) {
  std::string path = (folder / ".gpubatch-XXXXXX").string();
  const int descriptor = mkostemp(path.data(), O_CLOEXEC);
  File file(descriptor, "a scratch file in " + folder.string());
  if (descriptor < 0 || unlink(path.c_str()) != 0) fail_on(file, "make");
  return file;
}

FileStamp File::stamp() const { return stamp_from(status_of(*this)); }

File File::renamed(std::string name) && {
  return {std::exchange(descriptor_, -1), std::move(name)};
}

void File::read(size_t offset, std::span<std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pread(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail_on(*this, "read");
    if (count == 0) {
      throw Error(fmt::format("{} ends before byte {}; was it changed during the run?", name_,
                              offset + bytes.size()));
    }
    offset += static_cast<size_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

std::string File::read_text(size_t offset, size_t count) const {
  const size_t size = stamp().bytes;
  std::string text(std::min(count, size - std::min(offset, size)), '\0');
  read(offset, std::as_writable_bytes(std::span(text)));
  return text;
}

void File::write(size_t offset, std::span<const std::byte> bytes) const {
  while (!bytes.empty()) {
    const ssize_t count =
        pwrite(descriptor_, bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_on(*this, "write");
    offset += static_cast<size_t>(count);
    bytes = bytes.subspan(static_cast<size_t>(count));
  }
}

void File::write_text(size_t offset, std::string_view text) const {
  write(offset, std::as_bytes(std::span(text)));
}

void File::reserve(size_t bytes) const {
  if (bytes == 0 || fallocate(descriptor_, 0, 0, static_cast<off_t>(bytes)) == 0) return;
  if (errno == EOPNOTSUPP || errno == ENOSYS) return;  // NFS 3 and older Lustre
  throw InputError(fmt::format("cannot reserve {} bytes for {}: {}", bytes, name_, errno_text()));
}

void File::truncate(size_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_on(*this, "write");
}

void File::start_sync(size_t offset, size_t bytes) const {
  // Only a head start: whatever goes wrong here, sync() reports.
  static_cast<void>(sync_file_range(descriptor_, static_cast<off_t>(offset),
                                    static_cast<off_t>(bytes), SYNC_FILE_RANGE_WRITE));
}

void File::sync() const {
  if (fdatasync(descriptor_) != 0) fail_on(*this, "write");
}

void File::forget_cache() const {
  sync();
  errno = posix_fadvise(descriptor_, 0, 0, POSIX_FADV_DONTNEED);
  if (errno != 0) fail_on(*this, "read");
}

LockResult try_lock(const File& file) {
  struct flock whole {};
  whole.l_type = F_WRLCK;
  return outcome_of(fcntl(file.descriptor(), F_SETLK, &whole));
}

LockResult try_lock_folder(const File& folder) {
  return outcome_of(flock(folder.descriptor(), LOCK_EX | LOCK_NB));
}

void print_result(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw Error("cannot write to standard output: " + errno_text());
  }
}

void print_message(std::string_view text) noexcept {
  // If this fails, there is nowhere left to say so.
  static_cast<void>(std::fwrite(text.data(), 1, text.size(), stderr));
}

}  // namespace gpubatch
