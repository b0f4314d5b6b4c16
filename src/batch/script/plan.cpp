#include "batch/script/plan.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "batch/run_files.hpp"
#include "core/atomic_file.hpp"
#include "core/file.hpp"

namespace gpubatch::batch {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Task, command, env, workdir, takes_limit)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Plan, kind, at_once, secrets, expect, launcher, export_option,
                                   uses_pyxis, uses_apptainer, nodes, ranks_per_node,
                                   processes_per_node, cpus_per_rank, is_local, rendezvous, gpus,
                                   gpu_order, node_is_shared, deadline, due, max_restarts, retries,
                                   after, scheduler, scheduler_folder, successor, has_scheduler_log)

namespace {

// The macros above serve only this kind. Its sorted keys put these first in a line.
using SortedJson = nlohmann::json;

constexpr std::string_view plan_start = R"({"plan":)";
constexpr std::string_view task_start = R"({"folder":)";

/// A path need not be UTF-8, as JSON must. Such text is written as {"bytes": [...]}.
std::string exact_text(SortedJson value) try {
  return value.dump();
} catch (const SortedJson::type_error&) {
  if (value.is_string()) {
    const std::string text = value;
    return SortedJson{{"bytes", std::vector<unsigned char>(text.begin(), text.end())}}.dump();
  }
  for (SortedJson& part : value) part = SortedJson::parse(exact_text(part));
  return value.dump();
}

SortedJson parse_exact(std::string_view text) {
  return SortedJson::parse(text, [](int, SortedJson::parse_event_t event, SortedJson& value) {
    if (event == SortedJson::parse_event_t::object_end && value.contains("bytes") &&
        value["bytes"].is_array()) {
      const std::vector<unsigned char> bytes = value["bytes"];
      value = std::string(bytes.begin(), bytes.end());
    }
    return true;
  });
}

/// Reads the next job's line, which is empty after the last.
std::string next_job_line(std::istream& file) {
  for (std::string text; std::getline(file, text);) {
    const std::string_view line = trim(text, " ,");
    if (line.starts_with(plan_start) || line.starts_with(task_start)) return std::string(line);
  }
  return "";
}

Values saved_secrets(const std::filesystem::path& folder) {
  if (!stamp_of(folder / secrets_file)) return {};
  return parse_exact(File::open(folder / secrets_file).read_text(0, SIZE_MAX));
}

}  // namespace

Task Task::resolved(const std::filesystem::path& folder, const Values& secrets) const {
  Task task = *this;
  for (std::string& word : task.command) word = with_late_values(in_folder(word, folder), secrets);
  for (auto& variable : task.env) variable.second = in_folder(variable.second, folder);
  task.workdir = workdir.empty() ? folder.string() : in_folder(workdir, folder);
  return task;
}

std::string line_of(const Plan& plan) { return exact_text({{"plan", plan}}); }

std::string line_of(const std::string& folder, const Task& task) {
  return exact_text({{"folder", folder}, {"task", task}});
}

std::pair<std::string, Task> task_in_line(std::string_view line) {
  const SortedJson entry = parse_exact(line);
  return {entry.at("folder"), entry.at("task")};
}

std::string jobs_member(const Words& lines) {
  return fmt::format("  \"jobs\": [\n    {}\n  ]", join(lines, ",\n    "));
}

Words job_lines_in(const std::filesystem::path& file) {
  std::ifstream stream(file);
  Words lines;
  for (std::string line; !(line = next_job_line(stream)).empty();) lines.push_back(line);
  return lines;
}

Assignment::Assignment(const std::filesystem::path& its_file, std::filesystem::path its_folder)
    : file(std::filesystem::absolute(its_file)), folder(std::move(its_folder)) {
  const auto is_for = [](const std::string& line, const std::string& name) {
    return line.starts_with(fmt::format("{}\"{}\"", task_start, name));
  };
  std::ifstream stream(file);
  std::string plan_line;
  std::string line;
  while (!is_for(line, "") && !is_for(line, folder.filename())) {
    line = next_job_line(stream);
    if (line.empty())
      throw InputError(fmt::format("{} has no job for {}", file.string(), folder.string()));
    if (line.starts_with(plan_start)) plan_line = line;
  }
  plan = parse_exact(plan_line).at("plan");
  secrets = saved_secrets(file.parent_path());
  // A script that was submitted by hand has them only in its environment.
  for (const std::string& name : plan.secrets) {
    if (const char* value = std::getenv(name.c_str())) secrets.emplace(name, value);
    if (!secrets.contains(name)) throw InputError(fmt::format("the variable {} is not set", name));
  }
  task = task_in_line(line).second.resolved(folder, secrets);
}

void save_secrets(const std::filesystem::path& folder, Values secrets) {
  secrets.merge(saved_secrets(folder));
  AtomicFile file(folder / secrets_file, Access{.mode = 0600});
  file.file().write_text(0, exact_text(secrets));
  file.commit();
}

}  // namespace gpubatch::batch
