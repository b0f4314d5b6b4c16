#include "batch/run/pack_list.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "batch/run/run.hpp"
#include "batch/run/stop_request.hpp"
#include "batch/script/stop_plan.hpp"

namespace gpubatch::batch {
namespace {

Json entry_of(const Job& job, size_t number, const std::filesystem::path& gpubatch,
              const Values& shared) {
  const Point& point = job.points[number];
  Json entry{{"point", number}};
  Words command;
  if (job.points_have_rendezvous()) {
    command = {gpubatch, "claim-port", gpubatch, "set-rank", job.file.root["launch"].scalar,
               "1",      "1"};
    entry["env"] = {{"MASTER_ADDR", "127.0.0.1"}, {"MASTER_PORT", ""}};
  }
  append(command, job.workload.empty() ? apptainer_words(job, point.resources.gpus_per_node > 0)
                                       : Words{gpubatch, job.program()});
  append(command, point.arguments);
  entry["command"] = command;
  for (const auto& [name, value] : point.env) {
    if (!shared.contains(name) || contains(value, run_folder_sign)) entry["env"][name] = value;
  }
  if (!point.workdir().empty()) entry["workdir"] = point.workdir();
  if (StopPlan(job, point).limits_workload) entry["takes_limit"] = true;
  return entry;
}

}  // namespace

std::string pack_list_text(const Job& job, size_t pack, const std::filesystem::path& gpubatch,
                           const Values& shared) try {
  const std::vector<size_t>& points = job.layout.packs.at(pack);
  Values links;
  for (const std::string& name : job.snapshot.names()) links[name] = "../" + name;
  if (!job.setup.empty()) links.emplace(pack_link, fmt::format("../{}{}", pack_prefix, pack));
  const Json heading{{"format", run_format},
                     {"kind", job.workload.empty() ? "command" : job.workload},
                     {"size", points.size()},
                     {"retries", job.retries},
                     {"links", links}};
  std::string text = heading.dump() + '\n';
  for (const size_t point : points) text += entry_of(job, point, gpubatch, shared).dump() + '\n';
  return text;
} catch (const Json::type_error&) {
  job.file.root["pack"].refuse("the text of its points must be UTF-8");
}

PackList::PackList(const std::filesystem::path& folder)
    : folder_(folder), file_(folder / points_file) {
  if (!file_) {
    throw InputError(fmt::format("cannot read {}, which only gpubatch submit writes",
                                 (folder / points_file).string()));
  }
  const Json heading = line(0);
  if (heading.at("format") != run_format) throw InputError("the pack has another format");
  kind = heading.at("kind");
  size = heading.at("size");
  retries = heading.at("retries");
  heading.at("links").get_to(links);
}

PackedPoint PackList::read(size_t position) {
  const Json entry = line(position + 1);
  PackedPoint point;
  point.folder =
      folder_.parent_path() / fmt::format("{}{}", point_prefix, entry.at("point").get<size_t>());
  for (const Json& word : entry.at("command")) {
    point.command.push_back(in_folder(word.get<std::string>(), point.folder));
  }
  for (const auto& [name, value] : entry.value("env", Values{})) {
    point.env[name] = in_folder(value, point.folder);
  }
  point.workdir = in_folder(entry.value("workdir", std::string(run_folder_sign)), point.folder);
  point.takes_limit = entry.contains("takes_limit");
  return point;
}

Json PackList::line(size_t number) {
  std::string text;
  for (; lines_read_ <= number; ++lines_read_) {
    if (!std::getline(file_, text)) throw Error((folder_ / points_file).string() + " ends early");
  }
  return Json::parse(text);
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
