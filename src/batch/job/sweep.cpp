#include "batch/job/sweep.hpp"

#include <fmt/format.h>

namespace gpubatch::batch {

std::vector<YamlNode> expand_sweep(const YamlNode& sweep, Ledger& ledger) {
  const auto require_few = [&](size_t count) {
    if (count > most_points) sweep.refuse(fmt::format("more than {} points", most_points));
  };
  if (sweep.kind == YamlNode::Kind::scalar || sweep.children.empty()) {
    sweep.refuse("expected lists of values, as in {block-size: [64, 128]}, or a list of points");
  }
  if (sweep.kind == YamlNode::Kind::list) {
    require_few(sweep.children.size());
    for (const YamlNode& point : sweep.children) {
      if (point.entries().empty()) point.refuse("a point needs at least one key");
    }
    return sweep.children;
  }

  constexpr size_t most_keys = 32;
  if (sweep.children.size() > most_keys) sweep.refuse(fmt::format("more than {} keys", most_keys));
  size_t count = 1;
  for (const YamlNode& axis : sweep.children) {
    if (axis.items().empty()) axis.refuse("the list is empty");
    require_few(count *= axis.children.size());
  }
  std::vector<YamlNode> points(1);
  for (const YamlNode& axis : sweep.children) {
    for (YamlNode value : axis.children) {
      value.key = axis.key;
      ledger.charge(value, count / axis.children.size(), sweep);
    }
    std::vector<YamlNode> grown;
    for (const YamlNode& point : points) {
      for (YamlNode value : axis.children) {
        value.key = axis.key;
        value.key_place = axis.key_place;
        grown.emplace_back(point).set(std::move(value));
      }
    }
    points = std::move(grown);
  }
  return points;
}

void remove_from_sweep(YamlNode& sweep, const std::string& key) {
  if (sweep.children.empty()) return;
  if (sweep.kind == YamlNode::Kind::map) {
    sweep.erase(key);
  } else {
    for (YamlNode& point : sweep.children) point.erase(key);
    std::erase_if(sweep.children, [](const YamlNode& point) {
      return point.kind == YamlNode::Kind::map && point.children.empty();
    });
  }
  if (sweep.children.empty()) sweep.kind = YamlNode::Kind::null;
}

}  // namespace gpubatch::batch
