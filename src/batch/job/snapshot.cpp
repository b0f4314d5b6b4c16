#include "batch/job/snapshot.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/run_files.hpp"

namespace gpubatch::batch {
namespace {

/// Empty unless `path` is `folder` or lies in it, by their names.
std::filesystem::path path_within(const std::filesystem::path& folder,
                                  const std::filesystem::path& path) {
  const auto rest = path.lexically_relative(folder);
  return rest.empty() || *rest.begin() == ".." ? "" : rest;
}

bool is_name_of_a_run(const std::string& name) {
  const bool is_script = name.ends_with(".sh") && is_among(before(name, "-."), {"job", "resume"});
  return is_run_file(name) || is_script || name.starts_with(point_prefix) ||
         name.starts_with(pack_prefix) || name == checkpoint_folder || name == result_file ||
         name == points_file || name == scheduler_log_file;
}

}  // namespace

Snapshot::Snapshot(JobFile& file, std::string run_folder) : run_folder_(std::move(run_folder)) {
  constexpr size_t most_entries = 1000;
  const auto folder = file.path.parent_path();
  for (const YamlNode& item : file.root["snapshot"].items()) {
    for (const std::string& match : matches_of(item, folder, file.matches)) {
      auto original = std::filesystem::path(match).lexically_normal();
      if (!original.has_filename()) original = original.parent_path();
      if (!path_within(original, folder).empty()) {
        item.refuse("this holds the job file's folder, with its runs; name the parts to keep");
      }
      auto copy = path_within(folder, original);
      if (copy.empty()) copy = original.filename();
      if (is_name_of_a_run(*copy.begin())) {
        item.refuse(fmt::format("the run's folder has its own {}", copy.begin()->string()));
      }
      for (const Entry& other : entries) {
        const auto inner = path_within(other.copy, copy);
        const bool overlaps = !inner.empty() || !path_within(copy, other.copy).empty();
        if (!overlaps ||
            original.lexically_relative(other.original) == copy.lexically_relative(other.copy)) {
          continue;
        }
        item.refuse(
            fmt::format("its copy and that of {} would have one name", other.original.string()));
      }
      entries.push_back({original, copy, item.place});
      if (entries.size() > most_entries) {
        item.refuse(fmt::format("more than {} entries; name their folder", most_entries));
      }
    }
  }
}

std::string Snapshot::redirected(const std::string& path) const {
  if (entries.empty() || !path.starts_with('/')) return path;
  const std::string plain = std::filesystem::path(path).lexically_normal();
  for (const Entry& entry : entries) {
    const std::string& original = entry.original.native();
    if (!plain.starts_with(original)) continue;
    const std::string rest = plain.substr(original.size());
    if (rest.empty() || rest.front() == '/') return run_folder_ + '/' + entry.copy.string() + rest;
  }
  return path;
}

Words Snapshot::names() const {
  std::set<std::string> names;
  for (const Entry& entry : entries) names.insert(*entry.copy.begin());
  return {names.begin(), names.end()};
}

}  // namespace gpubatch::batch
