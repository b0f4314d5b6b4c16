#include "batch/job/matches.hpp"

#include <fmt/format.h>

#include "batch/job/expansion.hpp"
#include "core/encoding.hpp"
#include "core/error.hpp"
#include "core/glob.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

Words list_matches(const YamlNode& node, const std::string& pattern) try {
  return expand_glob(pattern);
} catch (const InputError& error) {
  node.refuse(error.what());
}

}  // namespace

const Words& matches_of(const YamlNode& pattern, const std::filesystem::path& folder,
                        Matches& known) {
  if (const auto kept = known.find(pattern.line()); kept != known.end()) return kept->second;
  if (contains(pattern.scalar, "${steps.")) {
    pattern.refuse("this is matched when you submit, before any step has made its files");
  }
  const std::string written = expand_path(pattern, {}, {{"GPUBATCH_JOB_DIR", "."}});
  const std::string itself = relative_to(folder, written);
  std::error_code absent;
  const Words paths = std::filesystem::exists(itself, absent)
                          ? Words{itself}
                          : list_matches(pattern, relative_to(literal_pattern(folder), written));
  for (const std::string& path : paths) {
    if (is_utf8(path)) continue;
    pattern.refuse(fmt::format("the name of {} is not UTF-8, so a run cannot keep it", path));
  }
  return known[pattern.scalar] = paths;
}

}  // namespace gpubatch::batch
