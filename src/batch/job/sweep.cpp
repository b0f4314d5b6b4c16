#include "batch/job/sweep.hpp"

#include <fmt/format.h>

namespace gpubatch::batch {
namespace {

void require_few(const YamlNode& sweep, size_t count) {
  if (count > most_points) sweep.refuse(fmt::format("more than {} points", most_points));
}

std::int64_t read_bound(const YamlNode& node) {
  constexpr size_t largest = size_t{1} << 60;
  YamlNode size = node;
  const bool is_negative = node.text().starts_with('-');
  size.scalar.erase(0, is_negative ? 1 : 0);
  return static_cast<std::int64_t>(size.count(0, largest)) * (is_negative ? -1 : 1);
}

/// Lists the numbers as Python's range() does.
Words numbers_in(const YamlNode& range) {
  const bool is_list = range.kind == YamlNode::Kind::list;
  const std::vector<YamlNode>& bounds = range.children;
  if (is_list && bounds.size() != 2 && bounds.size() != 3) {
    range.refuse("expected a count, [START, STOP] or [START, STOP, STEP]");
  }
  const std::int64_t start = is_list ? read_bound(bounds[0]) : 0;
  const std::int64_t stop = read_bound(is_list ? bounds[1] : range);
  const std::int64_t step = bounds.size() == 3 ? read_bound(bounds[2]) : 1;
  if (step == 0) range.refuse("the step cannot be 0");
  Words numbers;
  for (std::int64_t number = start; step > 0 ? number < stop : number > stop; number += step) {
    numbers.push_back(std::to_string(number));
    require_few(range, numbers.size());
  }
  if (numbers.empty()) range.refuse("it holds no number; the stop is left out, as in Python");
  return numbers;
}

/// The values of one key, each named after it.
std::vector<YamlNode> values_of_key(const YamlNode& axis, JobFile& file) {
  std::vector<YamlNode> values;
  if (axis.kind == YamlNode::Kind::map) {
    axis.allow_keys({"range", "glob"});
    if (axis.children.size() != 1) axis.refuse("expected a list, {range: N} or {glob: PATTERN}");
    const YamlNode& source = axis.children.front();
    const bool is_range = source.key == "range";
    const Words texts =
        is_range ? numbers_in(source) : matches_of(source, file.path.parent_path(), file.matches);
    require_few(source, texts.size());
    for (const std::string& text : texts) {
      values.push_back(YamlNode::of("", text, source.place));
      values.back().quoted = values.back().verbatim = !is_range;
    }
  } else {
    values = axis.items();
  }
  if (values.empty()) axis.refuse("the list is empty");
  for (YamlNode& value : values) {
    value.key = axis.key;
    value.key_place = axis.key_place;
  }
  return values;
}

std::vector<YamlNode> combinations(const YamlNode& sweep, JobFile& file, ExpansionBudget& budget) {
  constexpr size_t most_keys = 32;
  if (sweep.children.size() > most_keys) sweep.refuse(fmt::format("more than {} keys", most_keys));
  std::vector<std::vector<YamlNode>> axes;
  size_t count = 1;
  for (const YamlNode& axis : sweep.children) {
    require_few(sweep, count *= axes.emplace_back(values_of_key(axis, file)).size());
  }
  budget.make_room_for(count);
  for (const std::vector<YamlNode>& values : axes) {
    for (const YamlNode& value : values) budget.charge(value, count / values.size(), sweep);
  }
  std::vector<YamlNode> points(count);
  for (size_t i = 0; i < count; ++i) {
    points[i].kind = YamlNode::Kind::map;
    points[i].children.reserve(axes.size());
    size_t stride = count;
    for (const std::vector<YamlNode>& values : axes) {
      stride /= values.size();
      points[i].children.push_back(values[i / stride % values.size()]);
    }
  }
  return points;
}

std::vector<YamlNode> distinct_points(JobFile& file, ExpansionBudget& budget) {
  const YamlNode& sweep = file.root["sweep"];
  if (!sweep) return std::vector<YamlNode>(1);
  if (sweep.kind == YamlNode::Kind::scalar || sweep.children.empty()) {
    sweep.refuse("expected lists of values, as in {block-size: [64, 128]}, or a list of points");
  }
  if (sweep.kind == YamlNode::Kind::map) return combinations(sweep, file, budget);
  for (const YamlNode& point : sweep.children) {
    if (point.entries().empty()) point.refuse("a point needs at least one key");
  }
  return sweep.children;
}

}  // namespace

std::vector<YamlNode> expand_sweep(JobFile& file, size_t repeat, ExpansionBudget& budget) {
  std::vector<YamlNode> distinct = distinct_points(file, budget);
  if (repeat == 1) return distinct;
  const YamlNode& blamed = file.root["repeat"];
  if (distinct.size() * repeat > most_points) {
    blamed.refuse(fmt::format("with the sweep's {} points, that is more than {} in all",
                              distinct.size(), most_points));
  }
  budget.make_room_for(distinct.size() * repeat);
  std::vector<YamlNode> repeated;
  for (const YamlNode& values : distinct) {
    budget.charge(values, repeat - 1, blamed);
    repeated.insert(repeated.end(), repeat, values);
  }
  return repeated;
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
