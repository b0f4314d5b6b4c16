#include "batch/job/resources.hpp"

#include <fmt/format.h>

#include <cmath>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

// Far beyond any machine, and small enough that no product of them overflows.
constexpr size_t most_nodes = 100000;
constexpr size_t most_per_node = 4096;
constexpr size_t most_memory = size_t{1} << 50;

Words read_nodelist(const YamlNode& node) {
  if (node.kind != YamlNode::Kind::scalar) return node.lines();
  // Slurm's n[1,3] has commas of its own.
  if (contains(node.line(), "[")) return {node.scalar};
  Words hosts;
  for (const std::string_view host : split(node.scalar, ',')) hosts.emplace_back(trim(host));
  return hosts;
}

}  // namespace

const Words& resource_keys() {
  static const Words keys{"nodes",          "gpus_per_node",
                          "ranks_per_node", "ranks_without_gpus",
                          "cpus_per_rank",  "memory_per_rank",
                          "walltime",       "account",
                          "queue",          "qos",
                          "gpu_type",       "nodelist",
                          "reservation",    "exclusive"};
  return keys;
}

void refuse_stray_resources(const YamlNode& file) {
  for (const YamlNode& entry : file.entries()) {
    if (!is_among(entry.key, resource_keys())) continue;
    entry.key_place.refuse(fmt::format("'{}' belongs under 'resources'", entry.key));
  }
}

Resources::Resources(YamlNode keys, Place fallback) {
  keys.place = std::move(fallback);
  written_ = std::make_shared<const YamlNode>(std::move(keys));
  written().allow_keys(resource_keys());
  if (const YamlNode& node = written()["nodes"]) nodes = node.count(1, most_nodes);
  if (const YamlNode& node = written()["gpus_per_node"])
    gpus_per_node = node.count(0, most_per_node);
  if (const YamlNode& node = written()["ranks_without_gpus"])
    ranks_per_node = node.count(1, most_per_node);
  if (gpus_per_node > 0) ranks_per_node = gpus_per_node;
  if (const YamlNode& node = written()["ranks_per_node"]) {
    ranks_per_node = node.count(1, most_per_node);
    if (gpus_per_node > 0 && ranks_per_node != gpus_per_node) {
      node.refuse("a GPU job has one rank for each GPU; give gpus_per_node alone");
    }
  }
  if (const YamlNode& node = written()["cpus_per_rank"])
    cpus_per_rank = node.count(1, most_per_node);
  if (const YamlNode& node = written()["memory_per_rank"]) bytes_per_rank = read_memory(node);
  if (const YamlNode& node = written()["walltime"]) seconds = read_walltime(node);
  if (const YamlNode& node = written()["account"]) account = node.line();
  if (const YamlNode& node = written()["queue"]) queue = node.line();
  if (const YamlNode& node = written()["qos"]) qos = node.line();
  if (const YamlNode& node = written()["reservation"]) reservation = node.line();
  if (const YamlNode& node = written()["exclusive"]) exclusive = node.flag();
  if (const YamlNode& node = written()["gpu_type"]) {
    gpu_type = node.line();
    if (!is_word(gpu_type, "_-.")) node.refuse("may hold only letters, digits and _-.");
  }
  nodelist = read_nodelist(written()["nodelist"]);
}

void Resources::refuse(const std::string& key, const std::string& message) const {
  if (const YamlNode& node = written()[key]) node.refuse(message);
  written().place.refuse(key + ": " + message);
}

void overlay_resources(YamlNode& base, const YamlNode& over) {
  over.allow_keys(resource_keys());
  const YamlNode& gpus = over["gpus_per_node"];
  if (over["ranks_per_node"]) base.erase("gpus_per_node");
  if (gpus && gpus.count(0, most_per_node) > 0) base.erase("ranks_per_node");
  for (const YamlNode& entry : over.entries()) base.set(entry);
}

void overlay_settings(YamlNode& base, const YamlNode& over, size_t depth) {
  for (const YamlNode& entry : over.entries()) {
    YamlNode merged = base[entry.key];
    if (depth == 0 || merged.kind != YamlNode::Kind::map || entry.kind != YamlNode::Kind::map) {
      merged = entry;
    } else if (entry.key == "resources") {
      overlay_resources(merged, entry);
    } else {
      overlay_settings(merged, entry, depth - 1);
    }
    base.set(std::move(merged));
  }
}

size_t read_walltime(const YamlNode& node) {
  const double seconds = std::ceil(node.parsed(parse_duration));
  if (seconds == 0) node.refuse("must be more than zero, which Slurm takes for no limit");
  return static_cast<size_t>(seconds);
}

size_t read_memory(const YamlNode& node) {
  const size_t bytes = node.parsed(parse_size);
  if (!is_letter(node.scalar.back())) {
    node.refuse(
        fmt::format("'{}' is ambiguous without a unit; write it like 512M or 16G", node.scalar));
  }
  if (bytes < mib || bytes > most_memory) node.refuse("must be from 1M to 1024T");
  return bytes;
}

std::string format_walltime(size_t seconds) {
  return fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
}

}  // namespace gpubatch::batch
