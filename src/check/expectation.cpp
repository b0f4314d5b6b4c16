#include "check/expectation.hpp"

#include <fmt/format.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>

#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::check {
namespace {

using batch::Words;
using batch::YamlNode;

/// Holds every double and every 64-bit integer, so numbers of any two types compare exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

std::string shown(const Json& value) {
  constexpr size_t longest = 80;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

/// Also what is a number to YAML and not to JSON, such as .5.
Json scalar_of(const YamlNode& node) {
  Json value = to_json(node);
  if (!value.is_string() || node.quoted) return value;
  try {
    return parse_real(node.scalar);
  } catch (const InputError&) {
    return value;
  }
}

Exact bound_of(const YamlNode& node) {
  const Json value = to_json(node);
  return value.is_number() ? value.get<Exact>() : parse_real(node.scalar);
}

std::string below(const std::string& path, std::string_view step) {
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", step);
}

/// Judges one entry of `expect`.
class Expectation {
 public:
  Expectation(const YamlNode& entry, const Json& record) : entry_(entry) {
    walk(record, "", split(entry.key, '.'));
  }

  /// Empty if it holds.
  [[nodiscard]] std::string complaint() const {
    return misses_ > 1 ? fmt::format("{} (and {} more)", first_miss_, misses_ - 1) : first_miss_;
  }

 private:
  void miss(const std::string& path, const std::string& how) {
    if (++misses_ == 1) first_miss_ = path + ' ' + how;
  }

  void walk(const Json& value, const std::string& path, std::span<const std::string_view> steps) {
    if (steps.empty()) return judge(value, path);
    const std::string step(steps.front());
    const auto rest = steps.subspan(1);
    if (step == "*") {
      if (!value.is_array()) return miss(path, "is " + shown(value) + ", not a list");
      if (value.empty()) return miss(path, "is an empty list");
      for (size_t i = 0; i < value.size(); ++i) {
        walk(value[i], below(path, std::to_string(i)), rest);
      }
      return;
    }
    Words keys;
    if (value.is_structured()) {
      // The keys of a list are its indices.
      for (const auto& item : value.items()) {
        if (item.key() == step) return walk(item.value(), below(path, step), rest);
        if (value.is_object()) keys.push_back(item.key());
      }
    }
    miss(below(path, step), "is not in the record" + did_you_mean(step, keys));
  }

  void judge(const Json& value, const std::string& path) {
    if (entry_.kind != YamlNode::Kind::map) return compare(value, path, entry_, {});
    for (const YamlNode& rule : entry_.children) {
      if (rule.key == "value") compare(value, path, rule, entry_["rtol"]);
      if (rule.key == "min" || rule.key == "max") bound(value, path, rule);
    }
  }

  void bound(const Json& value, const std::string& path, const YamlNode& limit) {
    if (!value.is_number()) {
      return miss(path, fmt::format("is {}, not a number{}", shown(value),
                                    value.is_array() ? "; .* walks a list" : ""));
    }
    const bool is_min = limit.key == "min";
    const auto number = value.get<Exact>();
    if (is_min ? number >= bound_of(limit) : number <= bound_of(limit)) return;
    miss(path, fmt::format("is {}, {} the {} of {}", shown(value), is_min ? "below" : "above",
                           limit.key, limit.scalar));
  }

  /// Lists and maps must have the same items, and `rtol` holds for each number in them.
  void compare(const Json& value, const std::string& path, const YamlNode& wanted,
               const YamlNode& rtol) {
    const bool is_list = wanted.kind == YamlNode::Kind::list && value.is_array();
    const bool is_map = wanted.kind == YamlNode::Kind::map && value.is_object();
    if (!is_list && !is_map) return compare_scalar(value, path, scalar_of(wanted), rtol);
    if (value.size() != wanted.children.size()) {
      return miss(path, fmt::format("has {}, not {}", counted(value.size(), "item"),
                                    wanted.children.size()));
    }
    for (size_t i = 0; i < value.size(); ++i) {
      const YamlNode& item = wanted.children[i];
      if (is_list) {
        compare(value[i], below(path, std::to_string(i)), item, rtol);
      } else if (value.contains(item.key)) {
        compare(value[item.key], below(path, item.key), item, rtol);
      } else {
        miss(below(path, item.key), "is not in the record");
      }
    }
  }

  void compare_scalar(const Json& value, const std::string& path, const Json& wanted,
                      const YamlNode& rtol) {
    const auto differs = [&](const std::string& by) {
      miss(path, fmt::format("is {}, not {}{}", shown(value), shown(wanted), by));
    };
    if (!value.is_number() || !wanted.is_number()) {
      if (value != wanted) differs("");
      return;
    }
    const Exact error = std::abs(value.get<Exact>() - wanted.get<Exact>());
    const Exact scale = std::abs(wanted.get<Exact>());
    if (error == 0 || (rtol && error <= bound_of(rtol) * scale)) return;
    differs(rtol ? fmt::format(": off by {:.2g}, and rtol is {}", error / scale, rtol.scalar) : "");
  }

  const YamlNode& entry_;
  size_t misses_ = 0;
  std::string first_miss_;
};

}  // namespace

Words misses_of(const YamlNode& expect, const Json& record) {
  Words misses;
  for (const YamlNode& entry : expect.entries()) {
    std::string complaint = Expectation(entry, record).complaint();
    if (!complaint.empty()) misses.push_back(std::move(complaint));
  }
  return misses;
}

}  // namespace gpubatch::check
