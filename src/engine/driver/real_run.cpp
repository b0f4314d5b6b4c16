#include "engine/driver/real_run.hpp"

#include <fmt/format.h>

#include "engine/checkpoint/checkpoint.hpp"
#include "engine/checkpoint/identity.hpp"
#include "engine/driver/rank_runner.hpp"
#include "engine/placement/placement_rules.hpp"
#include "engine/plan/budget.hpp"
#include "engine/plan/destinations.hpp"
#include "engine/plan/distribution.hpp"
#include "engine/plan/inputs.hpp"
#include "mpi/agreement.hpp"

namespace gpubatch::engine {
namespace {

/// A launcher can give ranks different programs or options, and a host may have a stale build.
void require_same_command(const Settings& settings, const mpi::Communicator& ranks) {
  if (ranks.size() == 1) return;
  std::string details;
  mpi::together(ranks, [&] {
    details = to_text(identity_of(settings)) + (settings.checkpoint.empty() ? "" : "saves");
    for (const Option& option : settings.workload.options) {
      if (option.names == Option::Names::output && settings.wants(option.name))
        details += option.name;
    }
  });
  meet(ranks, {"starts " + settings.workload.program(), details});
}

std::string backend_reason(const Settings& settings, const Placement& placement) {
  if (settings.backend) return fmt::format("--device {}", name_of(*settings.backend));
  return placement.gpu ? "the GPU, because every rank has one"
                       : "the CPU, because " + placement.why_no_gpu;
}

Inputs inputs_of(const Settings& settings, const mpi::Communicator& ranks) {
  std::vector<io::Manifest> manifests;
  mpi::on_root(ranks, [&] {
    manifests = find_inputs(settings);
    keep_saved_types(settings, manifests);
  });
  return share_inputs(std::move(manifests), ranks);
}

}  // namespace

void real_run(const Settings& settings, const mpi::Communicator& ranks, Placer& placer,
              Record& record, const Stopwatch& since_start) {
  require_same_command(settings, ranks);
  record.inputs = inputs_of(settings, ranks);
  if (ranks.is_root()) record.warn_of_inputs(settings);
  record.distribution = choose_distribution(record.inputs, settings, ranks);
  const std::vector<Placement> placements = placer.place(ranks);
  mpi::together(ranks, [&] {
    for (std::string& warning : judge_placements(placements, settings))
      record.warnings.push_back(std::move(warning));
  });
  for (const Placement& placement : placements) record.ranks.push_back({placement});
  record.backend_reason = backend_reason(settings, placements.front());

  const Job job{settings, record.inputs, placements.front().gpu ? Backend::gpu : Backend::cpu,
                ranks.size(), placements[ranks.rank()]};
  limit_decoding(job);
  mpi::on_root(ranks, [&] { check_destinations(job); });
  if (settings.block_size && job.backend == Backend::cpu) {
    record.warnings.emplace_back("--block-size has no effect on the CPU");
  }
  const size_t warnings = record.warnings.size();
  // The second runner finds no saved work, so it is the last.
  while (const auto why = RankRunner(job, ranks, record, since_start).run_workload()) {
    record.start_again(warnings);
    record.warnings.push_back(
        fmt::format("the work that an earlier release saved in {} is redone, because {}",
                    settings.checkpoint.string(), *why));
    record.inputs = inputs_of(settings, ranks);  // which may have kept the checkpoint's types
  }
}

}  // namespace gpubatch::engine
