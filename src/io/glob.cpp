#include "io/glob.hpp"

#include <glob.h>

#include <algorithm>
#include <filesystem>
#include <memory>

#include "core/error.hpp"
#include "core/text.hpp"

namespace gpubatch::io {

std::vector<std::string> expand_glob(const std::string& pattern) {
  std::error_code ignored;
  if (pattern.find_first_of("*?[") == std::string::npos ||
      std::filesystem::exists(pattern, ignored)) {
    return {pattern};
  }
  glob_t matches{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&matches, globfree);
  // Passing over a folder that cannot be read would silently drop its rows.
  const auto stop_unless_absent = [](const char*, int error) {
    return error == ENOENT || error == ENOTDIR ? 0 : 1;
  };
  const int result = glob(pattern.c_str(), GLOB_NOSORT, stop_unless_absent, &matches);
  if (result == GLOB_NOMATCH) throw InputError("no file matches " + pattern, {.missing = true});
  if (result != 0) throw InputError("cannot list the files of " + pattern + ": " + errno_text());

  std::vector<std::string> paths(matches.gl_pathv, matches.gl_pathv + matches.gl_pathc);
  std::sort(paths.begin(), paths.end(), natural_less);
  return paths;
}

}  // namespace gpubatch::io
