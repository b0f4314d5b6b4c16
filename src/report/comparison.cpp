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
  /// The amount of work in any unit, or 0 if it is unknown.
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

std::vector<Pool> pools_of(RecordSources& sources) {
  std::vector<Pool> pools;
  std::map<std::string, size_t> pool_of_program;
  for (RecordSource& source : sources) {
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
  const double tolerance = is_weak ? weak_tolerance : 0;
  const std::set<std::string> ignored = is_weak ? size_keys(trials) : std::set<std::string>{};
  std::vector<Family> families;
  // By device and settings, and then by the work of a family's first trial.
  std::map<std::pair<std::string, Settings>, std::map<double, size_t>> index;
  for (Trial trial : trials) {
    std::erase_if(trial.settings, [&](const auto& entry) { return ignored.contains(entry.first); });
    if (is_weak && trial.work == 0) continue;
    const double work = trial.work / (is_weak ? static_cast<double>(trial.ranks) : 1);
    auto& alike = index[{trial.device, trial.settings}];
    size_t home = families.size();
    for (auto near = alike.lower_bound(work / (1 + tolerance));
         near != alike.end() && near->first <= work / (1 - tolerance); ++near) {
      home = std::min(home, near->second);
    }
    if (home == families.size()) {
      alike.emplace(work, home);
      families.emplace_back();
    }
    families[home].push_back(std::move(trial));
  }
  std::erase_if(families, [&](const Family& family) {
    const Trial& first = family.front();
    const Trial& last = family.back();
    return first.ranks == last.ranks || (is_weak && first.work == last.work);
  });
  return families;
}

/// Names curves by the settings and device that not all of a pool shares.
class CurveNames {
 public:
  explicit CurveNames(const Pool& pool) : pool_name_(pool.name) {
    if (pool.trials.empty()) return;
    shared_ = pool.trials.front().settings;
    for (const Trial& trial : pool.trials) {
      std::erase_if(shared_, [&](const auto& setting) {
        return value_in(trial.settings, setting.first) != setting.second;
      });
      devices_differ_ = devices_differ_ || trial.device != pool.trials.front().device;
    }
  }

  [[nodiscard]] std::string of(const Trial& base) const {
    batch::Words parts{pool_name_};
    for (const auto& setting : base.settings) {
      if (std::ranges::count(shared_, setting) == 0)
        parts.push_back(setting.first + '=' + setting.second);
    }
    if (devices_differ_) parts.push_back(base.device);
    return batch::join(parts, ", ");
  }

 private:
  std::string pool_name_;
  Settings shared_;
  bool devices_differ_ = false;
};

ScalingCurve measure_curve(const CurveNames& names, const Family& family, bool is_weak) {
  const Trial& base = family.front();
  ScalingCurve curve{names.of(base), is_weak, {}};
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
  const Point& one = left.typical();
  const Point& other = right.typical();
  return one.workload == other.workload && one.bytes == other.bytes &&
         one.operations == other.operations;
}

void relate_to_first(RecordSources& sources) {
  const RecordSource& first = sources.front();
  std::map<Settings, const Case*> bases;
  for (const Case& base : first.cases) {
    if (base.is_comparable()) bases.emplace(base.sweep, &base);
  }
  for (size_t i = 1; i < sources.size(); ++i) {
    if (first.workload == "command" && sources[i].job != first.job) continue;
    for (Case& each : sources[i].cases) {
      if (!bases.contains(each.sweep) || !each.is_comparable()) continue;
      const Case& base = *bases.at(each.sweep);
      if (!is_same_problem(base, each)) continue;
      each.relative_time =
          each.spread(compared_seconds)->median / base.spread(compared_seconds)->median;
    }
  }
}

}  // namespace

bool is_rank_key(std::string_view key) {
  return key == "resources.nodes" || key == "resources.gpus_per_node" ||
         key == "resources.ranks_per_node" || key == "resources.ranks_without_gpus";
}

std::vector<ScalingCurve> compare(RecordSources& sources) {
  relate_to_first(sources);
  std::vector<ScalingCurve> curves;
  for (Pool& pool : pools_of(sources)) {
    std::stable_sort(
        pool.trials.begin(), pool.trials.end(),
        [](const Trial& left, const Trial& right) { return left.ranks < right.ranks; });
    const CurveNames names(pool);
    for (const bool is_weak : {false, true}) {
      for (const Family& family : families_of(pool.trials, is_weak)) {
        // The diagonals of a grid of sizes and ranks would only crowd its strong curves.
        const bool is_new = std::any_of(family.begin(), family.end(),
                                        [](const Trial& trial) { return !trial.origin->scaling; });
        if (is_new) curves.push_back(measure_curve(names, family, is_weak));
      }
    }
  }
  return curves;
}

}  // namespace gpubatch::report
