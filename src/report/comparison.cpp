#include "report/comparison.hpp"

#include <fmt/format.h>

#include <set>

#include "batch/words.hpp"

namespace gpubatch::report {
namespace {

/// A timed case, as scaling sees it.
struct Trial {
  Case* origin;
  size_t ranks;
  double seconds;
  /// In any unit; 0 if unknown.
  double work;
  std::string device;
  /// All that was varied but the ranks.
  Settings settings;
};

/// The trials that may be compared with each other.
struct Pool {
  std::string name;
  std::vector<Trial> trials;
};

Trial trial_of(Case& origin) {
  const Point& point = origin.typical();
  Settings settings = origin.sweep.empty() ? point.options : origin.sweep;
  std::erase_if(settings, [](const auto& setting) { return is_rank_key(setting.first); });
  double work = point.operations > 0 ? point.operations : point.bytes;
  if (point.is_command() && settings.size() == 1) {
    work = magnitude_of(settings.front().second).value_or(0);
  }
  return {&origin, point.ranks,  origin.spread(compared_seconds)->median,
          work,    point.device, std::move(settings)};
}

std::vector<Pool> pools_of(Sources& sources) {
  std::vector<Pool> pools;
  std::map<std::string, size_t> pool_of_program;
  for (Source& source : sources) {
    const bool is_command = source.workload == "command";
    const std::string& program = is_command ? source.job : source.workload;
    const size_t pool = source.is_sweep()
                            ? pools.size()
                            : pool_of_program.emplace(program, pools.size()).first->second;
    if (pool == pools.size()) {
      pools.push_back({source.is_sweep() ? source.name : program, {}});
    }
    for (Case& each : source.cases) {
      if (each.is_comparable() && each.typical().ranks > 0) {
        pools[pool].trials.push_back(trial_of(each));
      }
    }
  }
  return pools;
}

/// The keys whose values go one for one with the work, and so only say how much of it there is.
std::set<std::string> size_keys(const std::vector<Trial>& trials) {
  std::set<std::string> keys;
  for (const Trial& trial : trials) {
    for (const auto& setting : trial.settings) keys.insert(setting.first);
  }
  std::erase_if(keys, [&](const std::string& key) {
    std::map<double, std::string> value_at;
    std::map<std::string, double> work_at;
    return std::any_of(trials.begin(), trials.end(), [&](const Trial& trial) {
      const std::string value = value_in(trial.settings, key);
      return value_at.emplace(trial.work, value).first->second != value ||
             work_at.emplace(value, trial.work).first->second != trial.work;
    });
  });
  return keys;
}

using Family = std::vector<Trial>;

/// Groups of trials with equal settings, and equal work in all or for each rank.
std::vector<Family> families_of(const std::vector<Trial>& trials, bool is_weak) {
  // Weak sizes are often rounded, as when a matrix grows by a cube root.
  constexpr double weak_tolerance = 0.02;
  const auto are_related = [&](const Trial& left, const Trial& right) {
    if (left.device != right.device || left.settings != right.settings) return false;
    if (!is_weak) return left.work == right.work;
    const double share = left.work / static_cast<double>(left.ranks);
    return std::abs(right.work / static_cast<double>(right.ranks) - share) < weak_tolerance * share;
  };
  const std::set<std::string> ignored = is_weak ? size_keys(trials) : std::set<std::string>{};
  std::vector<Family> families;
  for (Trial trial : trials) {
    std::erase_if(trial.settings, [&](const auto& entry) { return ignored.contains(entry.first); });
    auto home = std::find_if(families.begin(), families.end(), [&](const Family& family) {
      return are_related(family.front(), trial);
    });
    if (home == families.end()) home = families.emplace(home);
    home->push_back(std::move(trial));
  }
  std::erase_if(families, [&](const Family& family) {
    const Trial& first = family.front();
    const Trial& last = family.back();
    return first.ranks == last.ranks || (is_weak && first.work == last.work);
  });
  return families;
}

/// Names the settings and device that not all of the pool shares.
std::string curve_name(const Pool& pool, const Trial& base) {
  const auto varies = [&](const auto& differs) {
    return std::any_of(pool.trials.begin(), pool.trials.end(), differs);
  };
  batch::Words parts{pool.name};
  for (const auto& setting : base.settings) {
    if (varies([&](auto& other) {
          return value_in(other.settings, setting.first) != setting.second;
        })) {
      parts.push_back(setting.first + '=' + setting.second);
    }
  }
  if (varies([&](auto& other) { return other.device != base.device; }))
    parts.push_back(base.device);
  return batch::join(parts, ", ");
}

ScalingCurve measure_curve(const Pool& pool, const Family& family, bool is_weak) {
  const Trial& base = family.front();
  ScalingCurve curve{curve_name(pool, base), is_weak, {}};
  for (const Trial& trial : family) {
    const double growth = static_cast<double>(trial.ranks) / static_cast<double>(base.ranks);
    const double speedup = base.seconds / trial.seconds * (is_weak ? growth : 1);
    const Scaling scaling{is_weak, base.ranks, speedup, speedup / growth};
    curve.steps.emplace_back(trial.ranks, scaling);
    if (!trial.origin->scaling) trial.origin->scaling = scaling;
  }
  return curve;
}

bool is_same_problem(const Case& left, const Case& right) {
  if (left.sweep != right.sweep) return false;
  const Point& one = left.typical();
  const Point& other = right.typical();
  return one.workload == other.workload && one.bytes == other.bytes &&
         one.operations == other.operations;
}

void relate_to_first(Sources& sources) {
  const Source& first = sources.front();
  for (size_t i = 1; i < sources.size(); ++i) {
    if (first.workload == "command" && sources[i].job != first.job) continue;
    for (Case& each : sources[i].cases) {
      for (const Case& base : first.cases) {
        if (!is_same_problem(base, each)) continue;
        if (!base.is_comparable() || !each.is_comparable()) continue;
        each.relative_time =
            each.spread(compared_seconds)->median / base.spread(compared_seconds)->median;
      }
    }
  }
}

}  // namespace

bool is_rank_key(std::string_view key) {
  return key == "resources.nodes" || key == "resources.gpus_per_node" ||
         key == "resources.ranks_per_node" || key == "resources.ranks_without_gpus";
}

std::vector<ScalingCurve> compare(Sources& sources) {
  relate_to_first(sources);
  std::vector<ScalingCurve> curves;
  for (Pool& pool : pools_of(sources)) {
    std::stable_sort(
        pool.trials.begin(), pool.trials.end(),
        [](const Trial& left, const Trial& right) { return left.ranks < right.ranks; });
    for (const bool is_weak : {false, true}) {
      for (const Family& family : families_of(pool.trials, is_weak)) {
        // The diagonals of a grid of sizes and ranks would only crowd its strong curves.
        const bool is_new = std::any_of(family.begin(), family.end(),
                                        [](const Trial& trial) { return !trial.origin->scaling; });
        if (is_new) curves.push_back(measure_curve(pool, family, is_weak));
      }
    }
  }
  return curves;
}

}  // namespace gpubatch::report
