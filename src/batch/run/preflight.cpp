#include "batch/run/preflight.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "batch/workloads.hpp"

namespace gpubatch::batch {
namespace {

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

}  // namespace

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

}  // namespace gpubatch::batch
