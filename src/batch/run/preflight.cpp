#include "batch/run/preflight.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "batch/process.hpp"

namespace gpubatch::batch {
namespace {

/// The option or input that a workload's complaint names first, or else the workload.
const Place& culprit(const Job& job, const Point& point, const std::string& message) {
  const YamlNode& root = job.file.root;
  const Place* place = &root["workload"].place;
  size_t earliest = std::string::npos;
  const auto consider = [&](const std::string& mention, const Place& where) {
    const size_t at = message.find(mention);
    if (mention.empty() || at >= earliest) return;
    if (is_word(message.substr(at + mention.size(), 1), "-_")) return;
    earliest = at;
    place = &where;
  };
  for (const YamlNode* options : {&point.values, &root["options"]}) {
    for (const YamlNode& option : options->entries()) {
      consider("--" + option.key, option.key_place);
      if (contains(option.scalar, ".")) {
        consider(std::filesystem::path(option.scalar).filename(), option.place);
      }
    }
  }
  const std::vector<YamlNode>& inputs = root["inputs"].items();
  for (size_t i = 0; i < inputs.size(); ++i) consider(point.arguments[i], inputs[i].place);
  return *place;
}

void check_command(const Job& job, const std::string& program) {
  const YamlNode& node = job.file.root["command"].items().front();
  if (contains(program, "/")) {
    if (access(program.c_str(), X_OK) == 0) return;
    node.refuse(fmt::format("cannot run {}: {}", program, errno_text()));
  }
  // Compute nodes and modules have programs that this host lacks.
  const bool path_is_known = job.site.dialect == "local" && job.modules.empty() &&
                             !job.points.front().env.contains("PATH") && program != "gpubatch";
  if (path_is_known && !is_on_path(program)) {
    node.refuse(fmt::format("no program '{}' is on PATH", program));
  }
}

}  // namespace

void preflight(const Job& job, const Point& point, const std::filesystem::path& gpubatch,
               const std::filesystem::path& folder, bool files_may_follow) {
  if (job.workload.empty()) {
    if (!files_may_follow) check_command(job, point.arguments.front());
    return;
  }
  Words command{gpubatch, job.workload, "--dry-run"};
  append(command, point.arguments);
  // When submitted from inside a job, it must not take itself for one of that job's ranks.
  const auto hides = [](const std::string& name) {
    return name.ends_with("_RANK") || name == "PALS_RANKID" || name == "SLURM_PROCID";
  };
  const Finished trial = run_program(command, {folder, hides});
  if (trial.status == 0) return;
  if (trial.status != static_cast<int>(ExitStatus::bad_input)) {
    throw Error(fmt::format("the dry run of {} failed: {}", job.workload, trial.err));
  }
  const bool lacks_a_file = contains(trial.err, "No such file or directory") ||
                            contains(trial.err, "no file matches") ||
                            contains(trial.err, "does not exist");
  if (lacks_a_file && files_may_follow) return;
  const std::string speaker = "gpubatch ";
  const std::string message = trial.err.substr(trial.err.starts_with(speaker) ? speaker.size() : 0);
  culprit(job, point, message).refuse(message);
}

}  // namespace gpubatch::batch
