#include "batch/run/pack_list.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "batch/run/stop_request.hpp"
#include "batch/script/launch_plan.hpp"

namespace gpubatch::batch {

std::string pack_list_text(const Job& job, size_t pack, const std::filesystem::path& gpubatch,
                           const Values& shared) {
  const std::vector<size_t>& points = job.layout.packs.at(pack);
  Values links;
  for (const std::string& name : job.snapshot.names()) links[name] = "../" + name;
  if (!job.setup.empty()) links.emplace(pack_link, fmt::format("../{}{}", pack_prefix, pack));
  std::string text =
      Json{{"format", run_format}, {"size", points.size()}, {"links", links}}.dump() + '\n';
  for (const size_t point : points) {
    Task task = task_of(job, job.points[point], gpubatch);
    for (const auto& [name, value] : job.points[point].env) {
      if (!shared.contains(name) || contains(value, run_folder_sign)) task.env[name] = value;
    }
    text += line_of(fmt::format("{}{}", point_prefix, point), task) + '\n';
  }
  return text;
}

PackList::PackList(const std::filesystem::path& folder)
    : folder_(folder), file_(folder / points_file) {
  if (!file_) {
    throw InputError(fmt::format("cannot read {}, which only gpubatch submit writes",
                                 (folder / points_file).string()));
  }
  const Json heading = Json::parse(line(0));
  size = heading.at("size");
  heading.at("links").get_to(links);
}

PackedPoint PackList::read(size_t position) {
  auto [name, task] = task_in_line(line(position + 1));
  return {folder_.parent_path() / name, std::move(task)};
}

std::string PackList::line(size_t number) {
  std::string text;
  for (; lines_read_ <= number; ++lines_read_) {
    if (!std::getline(file_, text)) throw Error((folder_ / points_file).string() + " ends early");
  }
  return text;
}

bool is_unfinished(const std::filesystem::path& folder) {
  if (stop_is_requested(folder)) return false;
  const auto verdict = read_verdict(folder);
  return !verdict || verdict->status == "stopped";
}

PackCounts count_points(const std::filesystem::path& pack_folder) {
  PackList list(pack_folder);
  refresh_folder(pack_folder.parent_path());
  PackCounts counts{list.size};
  for (size_t position = 0; position < list.size; ++position) {
    const auto folder = list.read(position).folder;
    if (is_unfinished(folder)) {
      ++counts.unfinished;
    } else if (const auto verdict = read_verdict(folder);
               verdict && verdict->status == "complete") {
      ++counts.complete;
    }
  }
  return counts;
}

}  // namespace gpubatch::batch
