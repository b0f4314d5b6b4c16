#include "io/glob.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::io {
namespace {

/// The first path that glob() could not look at. It passes over those, and with them their rows.
thread_local std::string unreadable;

void note_failure(const char* path, int error) {
  struct stat link {};
  const bool is_absent = error == ENOTDIR || (error == ENOENT && lstat(path, &link) != 0);
  if (is_absent || !unreadable.empty()) return;
  unreadable = fmt::format("{}: {}", path, std::generic_category().message(error));
}

template <int (*Examine)(const char*, struct stat*)>
int examine(const char* path, struct stat* status) {
  const int result = Examine(path, status);
  if (const int error = errno; result != 0) {
    note_failure(path, error);
    errno = error;
  }
  return result;
}

}  // namespace

std::vector<std::string> expand_glob(const std::string& pattern) {
  std::error_code ignored;
  if (pattern.find_first_of("*?[") == std::string::npos ||
      std::filesystem::exists(pattern, ignored)) {
    return {pattern};
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
  matches.gl_opendir = [](const char* path) -> void* { return opendir(path); };
  matches.gl_readdir = [](void* folder) { return readdir(static_cast<DIR*>(folder)); };
  matches.gl_closedir = [](void* folder) { closedir(static_cast<DIR*>(folder)); };
  matches.gl_stat = examine<stat>;
  matches.gl_lstat = examine<lstat>;
  const auto note_and_go_on = [](const char* path, int error) {
    note_failure(path, error);
    return 0;
  };
  unreadable.clear();
  const int result = glob(pattern.c_str(), GLOB_NOSORT | GLOB_ALTDIRFUNC, note_and_go_on, &matches);
  if (!unreadable.empty()) {
    throw InputError(fmt::format("cannot list the files of {}: {}", pattern, unreadable));
  }
  if (result == GLOB_NOMATCH) throw InputError("no file matches " + pattern, {.missing = true});
  if (result != 0) throw InputError("cannot list the files of " + pattern + ": " + errno_text());

  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::sort(paths.begin(), paths.end(), natural_less);
  return paths;
}

}  // namespace gpubatch::io
