#include "batch/job/site.hpp"

#include <fmt/format.h>

#include "batch/job/expansion.hpp"
#include "batch/process.hpp"
#include "batch/yaml/yaml.hpp"
#include "core/environment.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_ancestors = 8;

const std::map<std::string_view, std::string_view>& built_in_files() {
  static const std::map<std::string_view, std::string_view> files{
#include "built_in_files.inc"
  };
  return files;
}

bool is_built_in(const std::string& name) {
  return std::ranges::any_of(built_in_files(), [&](const auto& file) {
    return file.first.ends_with("/sites/" + name + ".yaml");
  });
}

/// The profile that `name` asks for, laid over those that it extends.
YamlNode read_profile(const std::string& name, const fs::path& folder, const Place& asked_at,
                      size_t depth) {
  if (depth > most_ancestors) asked_at.refuse("the profiles extend each other in a circle");
  Words names;
  YamlNode profile;
  for (const auto& [path, text] : built_in_files()) {
    if (!path.ends_with(".yaml")) continue;
    names.push_back(fs::path(path).stem());
    if (names.back() == name) profile = parse_settings(text, std::string(path));
  }
  const fs::path path = folder / name;
  if (!profile && !contains_any(name, "/.") && !fs::is_regular_file(path)) {
    asked_at.refuse(fmt::format("unknown site '{}': it is no file, and not one of {}{}", name,
                                join(names, ", "), did_you_mean(name, names)));
  }
  if (!profile) profile = parse_settings(read_small_file(path), path.string());

  refuse_stray_resources(profile);
  profile.allow_keys(
      {"extends",           "dialect",      "template", "gpu_request",  "account_option",
       "gpu_type_resource", "select_extra", "omit",     "arrays",       "launcher",
       "srun_mpi",          "gpu_order",    "limits",   "queue_limits", "required",
       "resources",         "modules",      "env",      "setup",        "directives",
       "container_runtime"});
  if (YamlNode own = profile["template"]) {
    own.scalar = path.parent_path() / expand_path(own);
    profile.set(std::move(own));
  }
  const YamlNode& parent = profile["extends"];
  if (!parent) return profile;
  YamlNode merged = read_profile(expand_path(parent), path.parent_path(), parent.place, depth + 1);
  overlay_settings(merged, profile, most_depth);
  return merged;
}

void read_request_styles(const YamlNode& profile, Site& site) {
  if (const YamlNode& node = profile["gpu_request"]) {
    site.gpu_request = node.choice({"gres", "gpus-per-node"});
  }
  if (const YamlNode& node = profile["account_option"])
    site.account_option = node.choice({"-A", "-P"});
  const auto chunk_text = [](const YamlNode& node, std::string_view others) {
    if (node && !is_word(node.text(), others)) {
      node.refuse(fmt::format("may hold only letters, digits and {}", others));
    }
    return node.scalar;
  };
  site.gpu_type_resource = chunk_text(profile["gpu_type_resource"], "_-");
  site.select_extra = chunk_text(profile["select_extra"], "_-.=:");
  for (const YamlNode& item : profile["omit"].items()) {
    site.omit.push_back(item.choice({"cpus", "ranks", "gpus", "memory", "queue"}));
  }
  if (const YamlNode& node = profile["arrays"]) site.arrays = node.flag();
}

void read_launch_style(const YamlNode& profile, Site& site) {
  site.launcher = profile["launcher"];
  if (site.launcher.kind == YamlNode::Kind::list) {
    if (site.launcher.lines().empty()) site.launcher.refuse("the list is empty");
  } else if (!site.launcher) {
    site.launcher.scalar = site.traits.has_srun ? "srun" : "mpirun";
  } else if (site.launcher.text() != "mpirun" &&
             (site.launcher.scalar != "srun" || !site.traits.has_srun)) {
    site.launcher.refuse("expected mpirun, srun (with Slurm), or a whole command as a list");
  }
  if (const YamlNode& node = profile["srun_mpi"]) site.srun_mpi = node.line();
  if (const YamlNode& node = profile["gpu_order"]) {
    site.gpu_order = node.choice({"ascending", "descending", "launcher"});
  }
  if (const YamlNode& node = profile["container_runtime"]) {
    site.container_runtime = node.choice({"apptainer", "singularity", "pyxis"});
    if (site.container_runtime == "pyxis" && site.launcher.scalar != "srun") {
      node.refuse("Pyxis is a part of srun, which must then be the launcher");
    }
  }
}

Words raw_requests(const Site& site) {
  Words lines = site.directives.lines();
  lines.push_back(site.select_extra);
  const std::string own = site.template_path.empty() ? "" : read_small_file(site.template_path);
  for (const std::string_view line : split(own, '\n')) {
    if (line.starts_with('#') && !contains(line, "{{")) lines.emplace_back(line);
  }
  return lines;
}

std::string site_on_path() {
  if (is_on_path("sbatch")) return "slurm";
  if (!is_on_path("qsub")) return "local";
  const Finished version = run_program({"qsub", "--version"});
  if (contains(version.out + version.err, "pbs_version")) return "pbs";
  if (contains(to_lower(version.out + version.err), "version: ")) return "torque";
  throw InputError("the qsub on PATH is neither PBS's nor Torque's; choose a site with --site");
}

}  // namespace

Limits::Limits(const YamlNode& node) {
  node.allow_keys({"min_nodes", "nodes", "gpus_per_node", "cpus_per_node", "cpus_per_gpu",
                   "memory_per_node", "min_walltime", "walltime", "walltime_by_nodes",
                   "max_parallel", "array_size", "jobs"});
  const auto count = [&](const char* key) { return node[key] ? node[key].count(1, 1000000) : 0; };
  min_nodes = count("min_nodes");
  nodes = count("nodes");
  gpus_per_node = count("gpus_per_node");
  cpus_per_node = count("cpus_per_node");
  cpus_per_gpu = count("cpus_per_gpu");
  if (const YamlNode& value = node["memory_per_node"]) bytes_per_node = read_memory(value);
  if (const YamlNode& value = node["min_walltime"]) min_seconds = read_walltime(value);
  if (const YamlNode& value = node["walltime"]) seconds = read_walltime(value);
  for (const YamlNode& step : node["walltime_by_nodes"].entries()) {
    YamlNode node_limit = step;
    node_limit.scalar = step.key;
    seconds_by_nodes[node_limit.count(1, 1000000)] = read_walltime(step);
  }
  max_parallel = count("max_parallel");
  array_size = count("array_size");
  jobs = count("jobs");
}

void Limits::enforce(const Resources& resources, const std::string& owner) const {
  const auto within = [&](const char* key, size_t asked, size_t least, size_t most, auto show) {
    if (asked >= least && (most == 0 || asked <= most)) return;
    resources.refuse(key, fmt::format("the job asks for {}, but the limit of {} is {} {}",
                                      show(asked), owner, asked < least ? "at least" : "at most",
                                      show(asked < least ? least : most)));
  };
  within("nodes", resources.nodes, min_nodes, nodes, [](size_t n) { return counted(n, "node"); });
  within("gpus_per_node", resources.gpus_per_node, 0, gpus_per_node,
         [](size_t n) { return counted(n, "GPU") + " a node"; });
  within("cpus_per_rank", resources.cpus_per_node(), 0, cpus_per_node,
         [](size_t n) { return counted(n, "CPU") + " a node"; });
  within("memory_per_rank", resources.bytes_per_node(), 0, bytes_per_node,
         [](size_t n) { return format_size(n) + " a node"; });
  if (resources.seconds > 0) {
    within("walltime", resources.seconds, min_seconds, seconds, format_walltime);
    if (const auto step = seconds_by_nodes.lower_bound(resources.nodes);
        step != seconds_by_nodes.end()) {
      within("walltime", resources.seconds, 0, step->second, [&](size_t n) {
        return format_walltime(n) + " on " + counted(resources.nodes, "node");
      });
    }
  }
  if (cpus_per_gpu > 0 && resources.gpus_per_node == 0) {
    resources.refuse("gpus_per_node", owner + " takes only jobs that ask for GPUs");
  }
  if (cpus_per_gpu > 0 && resources.cpus_per_rank != cpus_per_gpu) {
    resources.refuse("cpus_per_rank",
                     fmt::format("{} needs exactly {} CPUs for each GPU", owner, cpus_per_gpu));
  }
}

void Site::enforce_limits(const Resources& asked) const {
  limits.enforce(asked, "site " + name);
  for (const std::string& queue : {asked.queue, asked.qos}) {
    if (!queue_limits.contains(queue)) continue;
    queue_limits.at(queue).enforce(asked, fmt::format("queue {} at {}", queue, name));
  }
}

size_t Site::least_limit(const Resources& asked, size_t Limits::*limit) const {
  size_t least = limits.*limit;
  for (const std::string& queue : {asked.queue, asked.qos}) {
    const size_t own = queue_limits.contains(queue) ? queue_limits.at(queue).*limit : 0;
    if (own > 0 && (least == 0 || own < least)) least = own;
  }
  return least;
}

std::string_view built_in_text(std::string_view path) { return built_in_files().at(path); }

Site load_site(const std::string& name_or_path) {
  const YamlNode profile = read_profile(name_or_path, {}, {"--site"}, 0);
  if (!profile["dialect"]) profile.refuse("a site needs 'extends' or 'dialect'");

  Site site;
  site.name = fs::path(name_or_path).stem();
  site.source = is_built_in(name_or_path) ? name_or_path : fs::absolute(name_or_path).string();
  Words dialects;
  for (const DialectTraits& traits : dialect_traits) dialects.emplace_back(traits.name);
  site.dialect = profile["dialect"].choice(dialects);
  site.traits = traits_of(site.dialect);
  site.template_path = profile["template"].scalar;
  read_request_styles(profile, site);
  read_launch_style(profile, site);

  site.limits = Limits(profile["limits"]);
  for (const YamlNode& queue : profile["queue_limits"].entries()) {
    site.queue_limits[queue.key] = Limits(queue);
  }
  for (const YamlNode& key : profile["required"].items()) {
    site.required.push_back(key.choice(resource_keys()));
  }
  site.resources = Resources(profile["resources"], profile.place).written();
  site.modules = profile["modules"].lines();
  site.env = profile["env"];
  check_env(site.env);
  site.setup = profile["setup"];
  for (const YamlNode& line : site.setup.items()) static_cast<void>(line.text());
  site.directives = profile["directives"];
  site.always_asks_for_gpus = std::ranges::any_of(raw_requests(site), is_gpu_request);
  return site;
}

std::string default_site() {
  if (const auto chosen = environment("GPUBATCH_SITE")) return *chosen;
  if (const auto home = environment("HOME")) {
    const fs::path own = fs::path(*home) / ".config/gpubatch/site.yaml";
    if (std::error_code unknown; fs::exists(own, unknown)) return own;
  }
  return site_on_path();
}

bool is_gpu_request(const std::string& line) {
  const Words signs{"--gpus", "--gres=gpu", "--gres gpu", ",gpu:", "gpus=", " -G"};
  return std::ranges::any_of(signs,
                             [&](const std::string& sign) { return contains(' ' + line, sign); });
}

void check_env(const YamlNode& env) {
  for (const YamlNode& entry : env.entries()) {
    if (!is_word(entry.key, "_") || is_digit(entry.key.front())) {
      entry.key_place.refuse(fmt::format("'{}' is not the name of a variable", entry.key));
    }
    if (entry) static_cast<void>(entry.text());
  }
}

}  // namespace gpubatch::batch
