#include "batch/job/matches.hpp"

#include <fmt/format.h>
#include <glob.h>

#include <nlohmann/json.hpp>

#include "batch/job/expansion.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

Words list_matches(const YamlNode& node, const std::string& pattern) {
  glob_t found{};
  const std::unique_ptr<glob_t, void (*)(glob_t*)> owner(&found, globfree);
  const auto is_fatal = [](const char*, int error) {
    return int{error != ENOENT && error != ENOTDIR};
  };
  const int result = glob(pattern.c_str(), GLOB_NOSORT, is_fatal, &found);
  if (result == GLOB_NOMATCH) node.refuse("no file matches " + pattern);
  if (result != 0) node.refuse(fmt::format("cannot list {}: {}", pattern, errno_text()));
  Words paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  std::sort(paths.begin(), paths.end(), natural_less);
  return paths;
}

}  // namespace

const Words& matches_of(const YamlNode& pattern, const std::filesystem::path& folder,
                        Matches& known) {
  if (const auto kept = known.find(pattern.line()); kept != known.end()) return kept->second;
  if (contains(pattern.scalar, "${steps.")) {
    pattern.refuse("this is matched when you submit, before any step has made its files");
  }
  if (contains(pattern.scalar, "**")) pattern.refuse("write */ for each level of folders, not **");
  const std::string written = expand_path(pattern, {}, {{"GPUBATCH_JOB_DIR", "."}});
  const std::string itself = relative_to(folder, written);
  std::error_code absent;
  const Words paths = std::filesystem::exists(itself, absent)
                          ? Words{itself}
                          : list_matches(pattern, relative_to(literal_pattern(folder), written));
  for (const std::string& path : paths) {
    if (Json::parse(to_text(path)) == path) continue;
    pattern.refuse(fmt::format("the name of {} is not UTF-8, so a run cannot keep it", path));
  }
  return known[pattern.scalar] = paths;
}

std::string literal_pattern(const std::filesystem::path& path) {
  std::string pattern;
  for (const char letter : path.string()) {
    if (contains_any("*?[\\", {&letter, 1})) pattern += '\\';
    pattern += letter;
  }
  return pattern;
}

}  // namespace gpubatch::batch
