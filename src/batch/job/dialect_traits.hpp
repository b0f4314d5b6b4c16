#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

#include "core/error.hpp"

namespace gpubatch::batch {

/// What a dialect's scheduler can do. A job is resolved by these before it has any script.
struct DialectTraits {
  std::string_view name{};
  /// A command of the scheduler's that a job may call. Empty if jobs run here, with no queue.
  std::string_view client{};
  /// Whether it starts ranks itself. Other schedulers list a job's nodes in a file.
  bool has_srun = false;
  /// Whether a job can go back into the queue, and so needs no successor.
  bool requeues = false;
  /// Whether it limits an array's highest index, and not only its length.
  bool limits_index = false;
  /// Whether it may count a node's GPUs without saying which a job has.
  bool may_share_gpus = false;
  bool has_gpu_file = false;

  [[nodiscard]] bool has_queue() const { return !client.empty(); }
  [[nodiscard]] bool needs_successor() const { return has_queue() && !requeues; }
  [[nodiscard]] bool has_node_file() const { return has_queue() && !has_srun; }
};

inline constexpr auto dialect_traits = std::to_array<DialectTraits>({
    {.name = "slurm",
     .client = "scontrol",
     .has_srun = true,
     .requeues = true,
     .limits_index = true},
    {.name = "pbs", .client = "qsub", .may_share_gpus = true},
    {.name = "pbs-totals", .client = "qsub", .may_share_gpus = true},
    {.name = "torque", .client = "qsub", .may_share_gpus = true, .has_gpu_file = true},
    {.name = "local"},
});

inline const DialectTraits& traits_of(const std::string& name) {
  const auto* found = std::ranges::find(dialect_traits, name, &DialectTraits::name);
  if (found == dialect_traits.end()) throw InputError("unknown scheduler '" + name + '\'');
  return *found;
}

}  // namespace gpubatch::batch
