#include "core/glob.hpp"

#include <dirent.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/stat.h>

#include <algorithm>
#include <memory>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch {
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

using Paths = std::vector<std::string>;

/// What glob() matches, to which `**` means nothing.
Paths match_levels(const std::string& pattern) {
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
  const int result = glob(pattern.c_str(), GLOB_NOSORT | GLOB_ALTDIRFUNC, note_and_go_on, &matches);
  if (result != 0 && result != GLOB_NOMATCH && unreadable.empty()) unreadable = errno_text();
  return {matches.gl_pathv, matches.gl_pathv + matches.gl_pathc};
}

/// These folders and all below them, each ending in a slash. A link leads only to a folder that was
/// not met yet, so no file counts twice. A Zarr store is one array, and is not entered.
Paths with_subfolders(Paths folders) {
  Paths links;
  Paths found;
  std::set<std::pair<dev_t, ino_t>> seen;
  while (!folders.empty() || !links.empty()) {
    Paths& next = folders.empty() ? links : folders;
    const std::string folder = std::move(next.back());
    next.pop_back();
    struct stat status {};
    if (examine<stat>((folder + '.').c_str(), &status) != 0) continue;
    if (!seen.emplace(status.st_dev, status.st_ino).second) continue;
    found.push_back(folder);
    Paths children = match_levels(literal_pattern(folder) + "*/");
    std::ranges::sort(children);
    for (std::string& child : children) {
      if (!child.ends_with('/') || child.ends_with(".zarr/")) continue;
      std::error_code ignored;
      const bool is_link = std::filesystem::is_symlink(child.substr(0, child.size() - 1), ignored);
      (is_link ? links : folders).push_back(std::move(child));
    }
  }
  return found;
}

Paths match(const std::string& pattern) {
  const size_t stars = pattern.find("**");
  if (stars == std::string::npos) return match_levels(pattern);
  const std::string above = pattern.substr(0, stars);
  const std::string below = stars + 2 == pattern.size() ? "/*" : pattern.substr(stars + 2);
  if ((!above.empty() && !above.ends_with('/')) || !below.starts_with('/'))
    throw InputError(pattern + ": ** must stand alone between slashes, as in data/**/*.npy");
  if (below.starts_with("/**")) return match(above + below.substr(1));
  Paths paths;
  for (const std::string& folder : with_subfolders(above.empty() ? Paths{""} : match_levels(above)))
    std::ranges::move(match(literal_pattern(folder) + below.substr(1)), std::back_inserter(paths));
  // `**/*` asks for every file, and not for the folders that lead to them.
  std::erase_if(paths, [&](const std::string& path) {
    std::error_code ignored;
    return below.ends_with("/*") && !path.ends_with(".zarr") &&
           std::filesystem::is_directory(path, ignored);
  });
  return paths;
}

}  // namespace

std::vector<std::string> expand_glob(const std::string& pattern) {
  unreadable.clear();
  Paths paths = match(pattern);
  if (!unreadable.empty())
    throw InputError(fmt::format("cannot list the files of {}: {}", pattern, unreadable));
  if (paths.empty()) throw InputError("no file matches " + pattern, {.missing = true});
  std::sort(paths.begin(), paths.end(), natural_less);
  paths.erase(std::unique(paths.begin(), paths.end()), paths.end());
  return paths;
}

std::string literal_pattern(const std::filesystem::path& path) {
  std::string pattern;
  for (const char letter : path.string()) {
    if (std::string_view("*?[\\").find(letter) != std::string_view::npos) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

}  // namespace gpubatch
