#include "batch/job/job_file.hpp"

#include <fmt/format.h>

#include "batch/job/expansion.hpp"
#include "batch/job/resources.hpp"
#include "batch/job/site.hpp"
#include "batch/job/sweep.hpp"
#include "batch/yaml/yaml.hpp"
#include "core/file.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

void check_expectation(const YamlNode& expected) {
  if (expected.kind != YamlNode::Kind::map) return;
  expected.allow_keys({"value", "rtol", "min", "max"});
  for (const YamlNode& bound : expected.children) {
    if (bound.key != "value") bound.parsed(parse_real);
  }
  if (expected["rtol"] && !expected["value"]) expected["rtol"].refuse("needs a value beside it");
  if (expected.children.empty()) expected.refuse("needs value, min or max");
}

void check_program(const YamlNode& root) {
  const YamlNode& command = root["command"];
  if (!command && !root["workload"]) root.refuse("a job needs 'workload' or 'command'");
  for (const YamlNode& entry : root.entries()) {
    if (!entry || suits_program(entry.key, root)) continue;
    entry.key_place.refuse(
        fmt::format("'{}' does not go with '{}'", entry.key, command ? "command" : "workload"));
  }
  if (command && command.items().empty()) command.refuse("the list is empty");
}

/// A name, or a path from the job file's `folder`.
const Description* find_described(const YamlNode& workload, const std::filesystem::path& folder) {
  if (!workload) return nullptr;
  const std::string& text = workload.line();
  const auto program = contains(text, "/") ? relative_to(folder, text) : find_workload(text);
  if (program.empty()) {
    const Words names = workload_names();
    const bool is_beside = stamp_of(folder / ("gpubatch-" + text)).has_value();
    workload.refuse(fmt::format("'{}' is not one of {}{}", text, join(names, ", "),
                                is_beside ? fmt::format("; did you mean './gpubatch-{}'?", text)
                                          : did_you_mean(text, names)));
  }
  return workload.parsed([&](const auto&) { return &describe(program); });
}

void check_keys(const YamlNode& root) {
  refuse_stray_resources(root);
  root.allow_keys({"name",        "workload",  "command", "launch",       "inputs",
                   "options",     "resources", "modules", "env",          "setup",
                   "directives",  "sweep",     "repeat",  "max_parallel", "max_restarts",
                   "save_margin", "expect",    "pack",    "retries",      "container",
                   "snapshot",    "workdir",   "steps"});
}

void check_job(const YamlNode& root) {
  check_keys(root);
  check_program(root);
  check_env(root["env"]);
  if (const YamlNode& margin = root["save_margin"]) read_walltime(margin);
  static_cast<void>(root["directives"].lines());
  for (const YamlNode& expected : root["expect"].entries()) check_expectation(expected);
}

void move_to(YamlNode& node, const Place& place) {
  node.place = node.key_place = place;
  for (YamlNode& child : node.children) move_to(child, place);
}

/// Only lists, maps and quoted text are read as YAML, so that "a #1" and "a: b" stay whole.
YamlNode read_change(const std::string& text, const Place& place) {
  YamlNode value;
  if (contains_any(text.substr(0, 1), "[{'\"")) {
    value = parse_yaml(text, place.source);
  } else if (!text.empty() && text != "null") {
    value.kind = YamlNode::Kind::scalar;
    value.scalar = text;
  }
  move_to(value, place);
  return value;
}

}  // namespace

bool suits_program(std::string_view key, const YamlNode& job) {
  if (job["command"]) return !is_among(key, {"workload", "inputs", "options"});
  return !job["workload"] || !is_among(key, {"command", "launch", "container", "workdir"});
}

std::vector<JobFile> read_job_file(const std::filesystem::path& path, const Words& changes) {
  return parse_job_file(read_small_file(path), path, changes);
}

std::vector<JobFile> parse_job_file(const std::string& text, const std::filesystem::path& path,
                                    const Words& changes) {
  const auto folder =
      std::filesystem::weakly_canonical(std::filesystem::absolute(path).parent_path());
  std::vector<JobFile> jobs{
      {folder / path.filename(), parse_settings(text, path.string()), text, changes}};
  if (YamlNode& root = jobs.front().root; root["steps"]) {
    check_keys(root);
    jobs = split_into_steps(jobs.front());
  } else {
    for (const std::string& change : changes) apply_change(root, change, {"--set " + change});
    if (root["steps"]) root["steps"].refuse("the file has none to change");
  }
  for (JobFile& job : jobs) {
    check_job(job.root);
    job.workload = find_described(job.root["workload"], folder);
  }
  return jobs;
}

void apply_change(YamlNode& root, const std::string& change, const Place& place) {
  const std::string path = before(change, "=");
  if (path.empty() || path == change) place.refuse("expected KEY=VALUE, as in resources.nodes=4");
  YamlNode value = read_change(change.substr(path.size() + 1), place);
  const std::string section = before(path, ".");
  value.key = section == path ? path : path.substr(section.size() + 1);
  if (section == path) return root.set(std::move(value));

  if (YamlNode sweep = root["sweep"]; sweep && (section == "resources" || section == "options")) {
    remove_from_sweep(sweep, section == "options" ? value.key : path);
    root.set(std::move(sweep));
  }
  YamlNode map = root[section];
  if (section == "pack" && map.as_flag()) map = {};
  if (!map) move_to(map, place);
  map.key = section;
  if (map && map.kind != YamlNode::Kind::map)
    place.refuse(section + " has no keys; set it as a whole");
  if (section == "resources") {
    YamlNode layer;
    layer.set(std::move(value));
    overlay_resources(map, layer);
  } else if (section == "sweep" && !value) {
    remove_from_sweep(map, value.key);
  } else if (section == "expect" && !value) {
    map.erase(value.key);
  } else {
    map.set(std::move(value));
  }
  root.set(std::move(map));
}

}  // namespace gpubatch::batch
