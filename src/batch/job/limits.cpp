#include "batch/job/limits.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {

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
    YamlNode most_nodes = step;
    most_nodes.scalar = step.key;
    seconds_by_nodes[most_nodes.count(1, 1000000)] = read_walltime(step);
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

}  // namespace gpubatch::batch
