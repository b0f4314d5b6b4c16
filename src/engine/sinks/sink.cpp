#include "engine/sinks/sink.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "core/atomic_file.hpp"

namespace gpubatch::engine {

std::filesystem::path scratch_folder(const Job& job) {
  return job.settings.has_file("output") ? folder_of(job.settings.destination_of("output").path)
                                         : std::filesystem::temp_directory_path();
}

std::optional<Access> kept_access(const Settings& settings) {
  std::vector<std::optional<Access>> all;
  for (const auto& output : settings.output_files) all.push_back(Access::of(output.second));
  if (all.empty()) return std::nullopt;
  return std::ranges::count(all, all.front()) == std::ssize(all) ? all.front() : Access{};
}

std::filesystem::path kept_matches(const Settings& settings, std::string_view name,
                                   size_t searches_before) {
  if (settings.checkpoint.empty()) return {};
  return settings.checkpoint /
         (searches_before == 0 ? std::string(name) : fmt::format("{}.{}", name, searches_before));
}

File open_kept(const std::filesystem::path& path) {
  if (!stamp_of(path)) refuse_damaged(path);
  return File::open_for_update(path);
}

File open_kept(const Settings& settings, const std::filesystem::path& path, bool resumes) {
  return resumes ? open_kept(path) : create_anew(path, kept_access(settings));
}

void refuse_damaged(const std::string& path) {
  throw InputError(
      fmt::format("the checkpoint is damaged: {} is not as it was saved; restore it, or remove the "
                  "folder to start again",
                  path));
}

}  // namespace gpubatch::engine
