#include "batch/job/arguments.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/run_files.hpp"
#include "core/glob.hpp"
#include "core/text.hpp"

namespace gpubatch::batch {
namespace {

/// The program starts in the run's folder.
std::string from_run_folder(const std::string& path) {
  return replaced(path, run_folder_sign, ".");
}

std::string input_path(const Job& job, const YamlNode& node, const PointText& text) {
  const std::string written = text.path(node);
  std::string path = from_run_folder(written);
  if (written.starts_with(run_folder_sign)) return path;
  const auto folder = job.file.path.parent_path();
  if (const std::string copy = job.snapshot.redirected(relative_to(folder, path));
      copy.starts_with(run_folder_sign)) {
    return from_run_folder(copy);
  }
  // Only the user's part of a pattern may match other names.
  return relative_to(contains_any(path, "*?") ? literal_pattern(folder) : folder.string(), path);
}

/// The files that an option with that value writes.
Words outputs_in(const Job& job, const std::string& option, const std::string& value) {
  if (job.file.workload->names(option) == Option::Names::output) return {value};
  if (!is_among(option, job.file.workload->output_lists)) return {};
  Words paths;
  for (const std::string_view item : split(value, ','))
    paths.emplace_back(item.substr(item.find('=') + 1));
  return paths;
}

std::string option_value(const Job& job, const YamlNode& option, const PointText& text) {
  if (job.file.workload->names(option.key) == Option::Names::input)
    return input_path(job, option, text);
  const bool is_list = option.kind == YamlNode::Kind::list;
  if (outputs_in(job, option.key, "").empty())
    return is_list ? text.list(option) : text.literal(option);
  std::string value = from_run_folder(text.path(
      is_list ? YamlNode::of(option.key, join(option.lines(), ","), option.place) : option));
  for (const std::string& path : outputs_in(job, option.key, value)) {
    if (is_run_file(path)) option.refuse(fmt::format("the run's folder has its own {}", path));
  }
  return value;
}

void add_option(Words& arguments, const Job& job, const YamlNode& option, const PointText& text) {
  if (contains(option.key, ":")) option.key_place.refuse("put a space after the colon");
  if (!is_word(option.key, "-_") || option.key.front() == '-') {
    option.key_place.refuse(fmt::format(
        "'{}' is not an option's name; write it without dashes in front, and sweep a resource as "
        "resources.KEY",
        option.key));
  }
  if (is_among(option.key, {"record", "expect-ranks", "dry-run", "help", "describe", "version"})) {
    option.key_place.refuse(fmt::format("a job cannot set --{}", option.key));
  }
  if (is_among(option.key, {"header", "comments"}) && option.as_flag()) {
    return append(arguments, {"--" + option.key, option.flag() ? "yes" : "no"});
  }
  // YAML 1.1 took these for flags. As text, `checkpoint: no` would name a folder.
  if (!option.quoted && is_among(to_lower(option.scalar), {"yes", "no", "on", "off"}) &&
      !is_among(option.key, {"header", "comments", "columns"})) {
    option.refuse(
        fmt::format("write true or false, or put '{}' in quotes if it is text", option.scalar));
  }
  if (!option || option.as_flag() == false) return;
  arguments.push_back("--" + option.key);
  if (option.as_flag()) return;
  const std::string value = option_value(job, option, text);
  if (value.starts_with('-')) {
    arguments.back() += '=' + value;
  } else {
    arguments.push_back(value);
  }
}

/// Whether GPUs are asked for, if only by a raw directive.
bool asks_for_gpus(const Job& job, const Resources& resources) {
  return resources.gpus_per_node > 0 || job.site.always_asks_for_gpus ||
         std::ranges::any_of(job.file.root["directives"].lines(), is_gpu_request);
}

void collect_placeholders(const YamlNode& node, std::set<std::string>& names) {
  for (size_t at = 0; (at = node.scalar.find("{{", at)) != std::string::npos; ++at) {
    names.emplace(trim(before(std::string_view(node.scalar).substr(at + 2), "{}")));
  }
  for (const YamlNode& child : node.children) collect_placeholders(child, names);
}

/// Holds the program to what the scheduler was asked for, unless an option says otherwise.
Words options_from_resources(const Job& job, const Resources& resources, const YamlNode& options) {
  Words arguments{"--record", std::string(job.file.root["expect"] ? unjudged_file : record_file),
                  "--expect-ranks", std::to_string(job.pack ? 1 : resources.ranks())};
  if (!options["checkpoint"]) append(arguments, {"--checkpoint", std::string(checkpoint_folder)});
  if (resources.gpus_per_node > 0) {
    if (!options["device"]) append(arguments, {"--device", "gpu"});
    if (!options["distinct-gpus"] && (!options["device"] || options["device"].scalar == "gpu")) {
      arguments.emplace_back("--distinct-gpus");
    }
  }
  if (!options["threads"] &&
      (job.site.traits.has_queue() || resources.written()["cpus_per_rank"])) {
    append(arguments, {"--threads", std::to_string(resources.cpus_per_rank)});
  }
  if (!options["memory"] && resources.bytes_per_rank > 0) {
    // The rest is for MPI, the CUDA runtime and the program itself.
    append(arguments,
           {"--memory", fmt::format("{}M", (resources.bytes_per_rank * 3 / 4 + mib - 1) / mib)});
  }
  return arguments;
}

}  // namespace

Words workload_arguments(const Job& job, const Point& point, const PointText& text) {
  YamlNode options = job.file.root["options"];
  for (const YamlNode& value : point.values.entries()) {
    if (value.key.starts_with("resources.") || is_among(value.key, job.free_names)) continue;
    options.erase(value.key);
    options.set(value);
  }
  // A scheduler need not hide the GPUs that it has given to others.
  if (job.site.traits.has_queue() && !asks_for_gpus(job, point.resources) &&
      !options["distinct-gpus"] && (!options["device"] || options["device"].scalar == "auto")) {
    options.set(YamlNode::of("device", "cpu"));
  }
  Words arguments;
  const YamlNode& inputs = job.file.root["inputs"];
  const bool are_named = inputs.kind == YamlNode::Kind::map;
  if (are_named && !job.file.workload->names_inputs)
    inputs.refuse("this workload takes a list of inputs, such as [a.npy, b.npy]");
  for (const YamlNode& input : are_named ? inputs.entries() : inputs.items()) {
    if (are_named && !is_word(input.key, "_"))
      input.key_place.refuse("a name has only letters, digits and _");
    arguments.push_back((are_named ? input.key + '=' : "") + input_path(job, input, text));
  }
  append(arguments, options_from_resources(job, point.resources, options));
  for (const YamlNode& option : options.entries()) add_option(arguments, job, option, text);
  return arguments;
}

Words free_names_of(const Job& job) {
  const YamlNode& sweep = job.file.root["sweep"];
  std::set<std::string> keys;
  for (const YamlNode& child : sweep.children) {
    if (sweep.kind == YamlNode::Kind::map) keys.insert(child.key);
    if (sweep.kind == YamlNode::Kind::map) continue;
    for (const YamlNode& value : child.children) keys.insert(value.key);
  }
  std::set<std::string> used;
  for (const char* key : {"inputs", "options", "env"})
    collect_placeholders(job.file.root[key], used);
  Words names;
  std::ranges::set_intersection(keys, used, std::back_inserter(names));
  std::erase_if(names, [&](auto& name) { return job.file.workload->options.contains(name); });
  return names;
}

void check_distinct_outputs(const Job& job) {
  if (job.workload.empty()) return;
  std::set<std::string> shared;
  for (const Point& point : job.points) {
    for (size_t i = 1; i < point.arguments.size(); ++i) {
      const std::string& option = point.arguments[i - 1];
      if (!option.starts_with("--") || option == "--record") continue;
      for (const std::string& written : outputs_in(job, option.substr(2), point.arguments[i])) {
        const std::string path = std::filesystem::path(written).lexically_normal();
        if (!(path.starts_with('/') || path.starts_with("../")) || shared.insert(path).second)
          continue;
        if (job.repeat > 1) {
          job.file.root["repeat"].refuse(
              fmt::format("each repeat would write {}; use a relative path", path));
        }
        job.file.root[job.is_sweep ? "sweep" : "options"].refuse(fmt::format(
            "{} would be written twice; use a relative path, or put a {{{{name}}}} in it", path));
      }
    }
  }
}

}  // namespace gpubatch::batch
