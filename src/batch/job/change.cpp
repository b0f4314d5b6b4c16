#include "batch/job/change.hpp"

#include "batch/job/resources.hpp"
#include "batch/job/sweep.hpp"
#include "batch/yaml/yaml.hpp"

namespace gpubatch::batch {
namespace {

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
