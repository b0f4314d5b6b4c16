#include "batch/workloads.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/environment.hpp"
#include "core/json.hpp"
#include "core/launcher.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

constexpr std::string_view program_prefix = "gpubatch-";

std::vector<std::filesystem::path> program_folders() {
  std::vector<std::filesystem::path> folders{own_path().parent_path()};
  const std::string path = environment("PATH").value_or("");
  for (const std::string_view entry : split(path, ':'))
    folders.emplace_back(entry.empty() ? "." : entry);
  return folders;
}

bool can_run(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_regular_file(path, absent) && access(path.c_str(), X_OK) == 0;
}

Description ask_for_description(const std::filesystem::path& program) {
  if (access(program.c_str(), X_OK) != 0) {
    throw InputError(fmt::format("cannot run {}: {}; `gpubatch build` makes such a program",
                                 program.string(), errno_text()));
  }
  const Finished answer = run_alone({program, "--describe"});
  try {
    const Json json = Json::parse(answer.out);
    Description description{program, json.at("workload"), json.at("purpose"), {}};
    description.names_inputs = json.at("names_inputs");
    for (const Json& option : json.at("options")) {
      if (option.value("value", "") == "NAME=FILE,...")
        description.output_lists.push_back(option.at("name"));
      const std::string names = option.value("names", "");
      description.options[option.at("name")] = names == "input"    ? Option::Names::input
                                               : names == "output" ? Option::Names::output
                                                                   : Option::Names::nothing;
    }
    // Scripts and records go by the name.
    if (is_word(description.name, "-_") && description.name != "command") return description;
    throw InputError(fmt::format("{} calls itself '{}', which cannot name a workload",
                                 program.string(), description.name));
  } catch (const Json::exception&) {
    throw InputError(fmt::format("{} does not answer --describe as a workload does{}{}",
                                 program.string(), answer.err.empty() ? "" : ": ", answer.err));
  }
}

}  // namespace

std::filesystem::path own_path() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::filesystem::path find_workload(const std::string& name) {
  if (!is_word(name, "-_")) return {};
  for (const std::filesystem::path& folder : program_folders()) {
    const auto program = folder / (std::string(program_prefix) + name);
    if (can_run(program)) return std::filesystem::absolute(program);
  }
  return {};
}

Words workload_names() {
  std::set<std::string> names;
  for (const std::filesystem::path& folder : program_folders()) {
    std::error_code unreadable;
    for (const auto& file : std::filesystem::directory_iterator(folder, unreadable)) {
      const std::string name = file.path().filename();
      if (name.starts_with(program_prefix) && is_word(name, "-_") && can_run(file)) {
        names.insert(name.substr(program_prefix.size()));
      }
    }
  }
  return {names.begin(), names.end()};
}

Option::Names Description::names(const std::string& option) const {
  const auto found = options.find(option);
  return found == options.end() ? Option::Names::nothing : found->second;
}

std::string Description::command() const {
  const bool came_with_us =
      program == own_path().parent_path() / (std::string(program_prefix) + name);
  return came_with_us ? name : program.string();
}

const Description& describe(const std::filesystem::path& program) {
  static std::map<std::filesystem::path, Description> known;
  const auto found = known.find(program);
  return found != known.end() ? found->second
                              : known.emplace(program, ask_for_description(program)).first->second;
}

Finished run_alone(const Words& command, const std::filesystem::path& folder) {
  return run_program(command, {folder, is_rank_variable, {{"OPENBLAS_NUM_THREADS", "1"}}});
}

}  // namespace gpubatch::batch
