#include "core/expectation.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch {
namespace {

/// Holds every double and every 64-bit integer, so numbers of any two types compare exactly.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

std::string shown(const Json& value) {
  constexpr size_t longest = 80;
  const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
  return text.size() > longest ? text.substr(0, longest) + "..." : text;
}

Exact bound_of(const Json& value) {
  return value.is_number() ? value.get<Exact>() : parse_real(value.get<std::string>());
}

std::string below(const std::string& path, std::string_view step) {
  return fmt::format("{}{}{}", path, path.empty() ? "" : ".", step);
}

/// Judges one entry of `expect`.
class Expectation {
 public:
  Expectation(const std::string& key, const Json& rules, const Json& record) : rules_(rules) {
    walk(record, "", split(key, '.'));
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
    std::vector<std::string> keys;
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
    if (!rules_.is_object()) return compare(value, path, rules_, {});
    for (const auto& rule : rules_.items()) {
      if (rule.key() == "value") compare(value, path, rule.value(), rules_.value("rtol", Json()));
      if (rule.key() == "min" || rule.key() == "max") bound(value, path, rule.key(), rule.value());
    }
  }

  void bound(const Json& value, const std::string& path, const std::string& side,
             const Json& limit) {
    if (!value.is_number()) {
      return miss(path, fmt::format("is {}, not a number{}", shown(value),
                                    value.is_array() ? "; .* walks a list" : ""));
    }
    const bool is_min = side == "min";
    const auto number = value.get<Exact>();
    if (is_min ? number >= bound_of(limit) : number <= bound_of(limit)) return;
    miss(path, fmt::format("is {}, {} the {} of {}", shown(value), is_min ? "below" : "above", side,
                           shown(limit)));
  }

  /// Lists and maps must have the same items, and `rtol` holds for each number in them.
  void compare(const Json& value, const std::string& path, const Json& wanted, const Json& rtol) {
    if (!wanted.is_structured() || wanted.type() != value.type())
      return compare_scalar(value, path, wanted, rtol);
    if (value.size() != wanted.size()) {
      return miss(path,
                  fmt::format("has {}, not {}", counted(value.size(), "item"), wanted.size()));
    }
    size_t index = 0;
    for (const auto& item : wanted.items()) {
      const std::string place = below(path, item.key());
      if (value.is_array()) {
        compare(value[index++], place, item.value(), rtol);
      } else if (value.contains(item.key())) {
        compare(value[item.key()], place, item.value(), rtol);
      } else {
        miss(place, "is not in the record");
      }
    }
  }

  void compare_scalar(const Json& value, const std::string& path, const Json& wanted,
                      const Json& rtol) {
    const auto differs = [&](const std::string& by) {
      miss(path, fmt::format("is {}, not {}{}", shown(value), shown(wanted), by));
    };
    if (!value.is_number() || !wanted.is_number()) {
      if (value != wanted) differs("");
      return;
    }
    const Exact error = std::abs(value.get<Exact>() - wanted.get<Exact>());
    const Exact scale = std::abs(wanted.get<Exact>());
    if (error == 0 || (!rtol.is_null() && error <= bound_of(rtol) * scale)) return;
    differs(!rtol.is_null()
                ? fmt::format(": off by {:.2g}, and rtol is {}", error / scale, shown(rtol))
                : "");
  }

  const Json& rules_;
  size_t misses_ = 0;
  std::string first_miss_;
};

}  // namespace

std::vector<std::string> misses_of(const Json& expect, const Json& record) {
  std::vector<std::string> misses;
  for (const auto& entry : expect.items()) {
    std::string complaint = Expectation(entry.key(), entry.value(), record).complaint();
    if (!complaint.empty()) misses.push_back(std::move(complaint));
  }
  return misses;
}

void hold_to(const Json& expect, Json& record) {
  if (record.at("status") != "complete") return;
  const std::vector<std::string> misses = misses_of(expect, record);
  if (misses.empty()) return;
  record.update({{"status", "failed"},
                 {"exit_status", ExitStatus::check_failed},
                 {"error", fmt::format("expect: {}", fmt::join(misses, "; "))},
                 {"missed", misses}});
}

}  // namespace gpubatch
