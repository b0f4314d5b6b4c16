#include "engine/placement/placement_rules.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/text.hpp"

namespace gpubatch::engine {
namespace {

std::string list_hosts(const std::set<std::string>& hosts) {
  constexpr size_t most_named = 8;
  std::vector<std::string> named(hosts.begin(), hosts.end());
  if (named.size() > most_named) {
    named.resize(most_named);
    named.push_back(fmt::format("and {} more", hosts.size() - most_named));
  }
  return fmt::format("{}", fmt::join(named, ", "));
}

void require_one_backend(const std::vector<Placement>& placements, const Settings& settings) {
  std::set<std::string> with_gpu;
  std::set<std::string> without_gpu;
  std::string reason;
  for (const Placement& placement : placements) {
    (placement.gpu ? with_gpu : without_gpu).insert(placement.host);
    if (!placement.gpu) reason = placement.why_no_gpu;
  }
  if (without_gpu.empty()) return;
  if (settings.backend == Backend::gpu) {
    throw InputError(
        fmt::format("--device gpu, but {} has no usable GPU: {}", list_hosts(without_gpu), reason));
  }
  if (!with_gpu.empty()) {
    throw InputError(fmt::format(
        "ranks on {} have a GPU, but ranks on {} have none ({}); give every rank one, or use "
        "--device cpu",
        list_hosts(with_gpu), list_hosts(without_gpu), reason));
  }
}

}  // namespace

std::vector<std::string> judge_placements(const std::vector<Placement>& placements,
                                          const Settings& settings) {
  if (settings.expected_ranks.value_or(placements.size()) != placements.size()) {
    throw InputError(fmt::format(
        "--expect-ranks {}, but MPI has {}; the launcher may not match this MPI (srun needs "
        "--mpi=pmix or pmi2)",
        *settings.expected_ranks, counted(placements.size(), "rank")));
  }
  require_one_backend(placements, settings);

  struct HostUse {
    size_t ranks = 0;
    size_t visible = 0;
    std::set<std::string> uuids;
  };
  std::map<size_t, HostUse> hosts;
  std::set<std::string> models;
  for (const Placement& placement : placements) {
    if (!placement.gpu) continue;
    HostUse& use = hosts[placement.host_leader];
    ++use.ranks;
    use.visible = std::max(use.visible, placement.visible_gpus);
    use.uuids.insert(placement.gpu->uuid);
    models.insert(placement.gpu->name);
  }
  // One line for each kind of trouble, however many hosts have it.
  std::map<std::string, std::set<std::string>> troubles;
  for (const auto& [leader, use] : hosts) {
    const std::string& host = placements[leader].host;
    if (use.uuids.size() < use.ranks) {
      const std::string sharing =
          fmt::format("{} ranks share {}", use.ranks, counted(use.uuids.size(), "GPU"));
      if (settings.distinct_gpus) {
        throw InputError(fmt::format("--distinct-gpus, but {} on {}", sharing, host));
      }
      troubles[sharing].insert(host);
    } else if (use.uuids.size() < use.visible) {
      troubles[fmt::format("{} of {} GPUs stand idle", use.visible - use.uuids.size(), use.visible)]
          .insert(host);
    }
  }
  std::vector<std::string> warnings;
  warnings.reserve(troubles.size() + 1);
  for (const auto& [trouble, where] : troubles) {
    warnings.push_back(fmt::format("{} on {}; start one rank per GPU", trouble, list_hosts(where)));
  }
  if (models.size() > 1) {
    warnings.push_back(fmt::format("the GPUs differ ({}), so the last bits may not repeat",
                                   fmt::join(models, ", ")));
  }
  return warnings;
}

}  // namespace gpubatch::engine
