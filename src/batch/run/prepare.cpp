#include "batch/run/submit.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "batch/process.hpp"
#include "batch/run/run.hpp"
#include "batch/workloads.hpp"
#include "core/access.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

namespace fs = std::filesystem;

/// The option or input that a dry run blames, or else the workload.
const Place& culprit(const Job& job, const Point& point, const Json& blame) {
  const YamlNode& root = job.file.root;
  for (const YamlNode* options : {&point.values, &root["options"]}) {
    for (const YamlNode& option : options->entries()) {
      if (blame.at("option") != option.key) continue;
      return job.file.workload->names(option.key) == Option::Names::nothing ? option.key_place
                                                                            : option.place;
    }
  }
  const std::vector<YamlNode>& inputs = root["inputs"].children;
  for (size_t i = 0; i < inputs.size(); ++i) {
    const std::string name = inputs[i].key.empty() ? "" : inputs[i].key + '=';
    if (blame.at("operand") == point.arguments[i].substr(name.size())) return inputs[i].place;
  }
  return root["workload"].place;
}

void check_command(const Job& job, const std::string& program) {
  const YamlNode& node = job.file.root["command"].items().front();
  if (contains(program, "/")) {
    if (access(program.c_str(), X_OK) == 0) return;
    node.refuse(fmt::format("cannot run {}: {}", program, errno_text()));
  }
  // Compute nodes and modules have programs that this host lacks.
  const bool path_is_known = !job.site.traits.has_queue() && job.modules.empty() &&
                             !job.points.front().env.contains("PATH") && program != "gpubatch";
  if (path_is_known && !is_on_path(program)) {
    node.refuse(fmt::format("no program '{}' is on PATH", program));
  }
}

/// Closes a copy in `folder` to whoever cannot read the original, or cannot reach it.
void keep_private(const fs::path& original, const fs::path& copy, const fs::path& folder) {
  const auto group = Access::of(copy).value_or(Access{}).group;
  // To a file of another group, the members of the copy's are others. With an ACL, the group's bits
  // are the most that anyone named may do, and not what the group may.
  const auto rights = [&](const fs::path& path) {
    const Access access = Access::of(path).value_or(Access{});
    const mode_t others = access.mode & S_IRWXO;
    const bool is_for_group = access.group == group && access.acl.empty();
    return (is_for_group ? access.mode & S_IRWXG : others << 3U) | others;
  };
  mode_t allowed = rights(original);
  // The folders that both lie in guard both.
  for (fs::path above = fs::canonical(original).parent_path();
       *folder.lexically_relative(above).begin() == ".."; above = above.parent_path()) {
    const mode_t passage = rights(above);
    if ((passage & S_IXGRP) == 0) allowed &= S_IRWXO;
    if ((passage & S_IXOTH) == 0) allowed &= S_IRWXG;
  }
  fs::permissions(copy, static_cast<fs::perms>((S_IRWXG | S_IRWXO) & ~allowed),
                  fs::perm_options::remove);
}

/// Measures it first, so that a folder of data is refused before any of it is copied. What an
/// earlier submission of the run has copied stays as it is.
void take_snapshot(const Snapshot& snapshot, const fs::path& folder, Draft& draft) {
  constexpr size_t most_files = 20'000;
  constexpr size_t most_bytes = gib;
  std::map<fs::path, fs::directory_entry> original_of;
  size_t bytes = 0;
  for (const Snapshot::Entry& entry : snapshot.entries) {
    if (fs::exists(folder / entry.copy)) continue;
    const auto add = [&](const fs::directory_entry& file, const fs::path& copy) {
      if (file.path() == folder) entry.place.refuse("the run's own folder lies in it");
      // Sockets and broken links, as editors leave, hold nothing to keep.
      if (!file.is_directory() && !file.is_regular_file()) return;
      if (original_of.emplace(copy, file).second && file.is_regular_file())
        bytes += file.file_size();
      if (original_of.size() <= most_files && bytes <= most_bytes) return;
      entry.place.refuse(fmt::format("a snapshot is for code, and holds at most {} files and {}",
                                     most_files, format_size(most_bytes)));
    };
    try {
      const fs::path original = fs::canonical(entry.original);
      add(fs::directory_entry(original), folder / entry.copy);
      if (!fs::is_directory(original)) continue;
      for (const auto& file : fs::recursive_directory_iterator(original)) {
        add(file, folder / entry.copy / file.path().lexically_relative(original));
      }
    } catch (const fs::filesystem_error& error) {
      entry.place.refuse(
          fmt::format("cannot read {}: {}", entry.original.string(), error.code().message()));
    }
  }
  if (original_of.empty()) return;
  // Nobody else may open a copy before it has its mode.
  const fs::perms usual = fs::status(folder).permissions();
  fs::permissions(folder, fs::perms::group_all | fs::perms::others_all, fs::perm_options::remove);
  for (const auto& [copy, original] : original_of) {
    const bool is_folder = original.is_directory() && !original.is_symlink();
    draft.make_folder(is_folder ? copy : copy.parent_path());
    if (!is_folder) draft.copy(original, copy);
    if (!fs::is_symlink(copy)) keep_private(original, copy, folder);
  }
  fs::permissions(folder, usual);
}

/// Finds on the login node what would fail in the job: by a workload's --dry-run in `folder`, or
/// by looking for a command's program. `files_may_follow` excuses files that are missing so far.
/// Gives the warnings.
Words preflight(const Job& job, const Point& point, const std::filesystem::path& folder,
                bool files_may_follow) {
  if (job.workload.empty()) {
    if (!files_may_follow) check_command(job, point.arguments.front());
    return {};
  }
  Words command{job.file.workload->program, "--dry-run"};
  if (!is_among("--json", point.arguments)) command.emplace_back("--json");
  append(command, point.arguments);
  const Finished trial = run_alone(command, folder);
  const Json record = Json::parse(trial.out, nullptr, false);
  if (trial.status == 0) return record.is_object() ? record.value("warnings", Words{}) : Words{};
  if (trial.status != static_cast<int>(ExitStatus::bad_input) || !record.contains("blame")) {
    throw Error(fmt::format("the dry run of {} failed: {}", job.workload, trial.err));
  }
  if (record["blame"].at("missing") == true && files_may_follow) return {};
  culprit(job, point, record["blame"])
      .refuse(fmt::format("{}: {}", job.workload, record.at("error").get<std::string>()));
}

Words check_point(const Job& job, Point point, const fs::path& folder, bool files_may_follow) {
  if (const std::string workdir = in_folder(point.workdir(), folder);
      !workdir.empty() && !files_may_follow && !fs::is_directory(workdir)) {
    job.file.root["workdir"].refuse(workdir + " is not a folder");
  }
  if (job.container) {
    const std::string image = in_folder(job.container->image, folder);
    if (files_may_follow || !image.starts_with('/') || fs::exists(image)) return {};
    job.file.root["container"]["image"].refuse(image + " does not exist");
  }
  for (std::string& argument : point.arguments) argument = in_folder(argument, folder);
  return preflight(job, point, folder, files_may_follow);
}

}  // namespace

fs::path job_folder(const Job& job, const fs::path& run, size_t number) {
  return job.is_sweep ? run / fmt::format("{}{}", job.pack ? pack_prefix : point_prefix, number)
                      : run;
}

Words prepare(const Job& job, const fs::path& folder, bool waits, Draft& draft) {
  take_snapshot(job.snapshot, folder, draft);
  // Each with the number of its job.
  std::vector<std::pair<size_t, size_t>> points;
  for (const Part& part : job.layout.parts) {
    for (size_t number = part.first; number <= part.last(); ++number) {
      for (const size_t point : job.layout.points_of(number)) points.emplace_back(point, number);
    }
  }
  // A dry run takes as long as a small point does, so of very many only some get one.
  constexpr size_t most_dry_runs = 1000;
  constexpr size_t sample = 20;
  const bool samples = !job.workload.empty() && points.size() > (job.pack ? sample : most_dry_runs);
  const size_t trials = samples ? sample : points.size();
  const bool files_may_follow = waits || !job.file.root["setup"].items().empty();
  Words warnings;
  const Point* former = nullptr;
  for (size_t trial = 0; trial < trials; ++trial) {
    const auto& entry = points[samples ? trial * (points.size() - 1) / (sample - 1) : trial];
    const Point& point = job.points[entry.first];
    const bool is_checked = former != nullptr && job.workload.empty() &&
                            former->arguments.front() == point.arguments.front() &&
                            former->workdir() == point.workdir();
    former = &point;
    if (is_checked) continue;
    draft.make_folder(job_folder(job, folder, entry.second));
    for (const std::string& warning :
         check_point(job, point, job_folder(job, folder, entry.second), files_may_follow)) {
      if (!is_among(warning, warnings)) warnings.push_back(warning);
    }
  }
  for (const Part& part : job.layout.parts) {
    for (size_t number = part.first; number <= part.last(); ++number) {
      draft.make_folder(job_folder(job, folder, number));
    }
  }
  return warnings;
}

}  // namespace gpubatch::batch
