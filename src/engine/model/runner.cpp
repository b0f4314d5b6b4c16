#include "engine/model/runner.hpp"

#include <algorithm>

#include "engine/model/computed_source.hpp"

namespace gpubatch::engine {

size_t Runner::usual_task_items(size_t count, size_t item_bytes) const {
  // Kernels count within a thread's share of a task in 32 bits.
  constexpr size_t largest_chunk = 64 * gib;
  const size_t chunk = std::min(job.settings.chunk_bytes.value_or(32 * mib), largest_chunk);
  return std::clamp<size_t>(chunk / item_bytes, 1, count);
}

Split Runner::steps_of(Range task, size_t item_bytes, size_t fewest_items) const {
  if (job.backend == Backend::gpu) return {task, task.count};
  return {task, std::max(fewest_items, 512 * kib / item_bytes)};
}

void Runner::require_fit(const Pass& pass) {
  const std::optional<Pass> stored = with_stored_sources(pass);
  require_stored_fit(stored ? *stored : pass);
}

Outcome Runner::run(const Pass& pass) {
  const std::optional<Pass> stored = with_stored_sources(pass);
  return run_stored(stored ? *stored : pass);
}

void Runner::from_root(std::span<std::byte> /*bytes*/, const std::function<void()>& fill) {
  fill();
}

std::vector<const io::OutputArray*> Runner::write_list(const std::vector<ListOutput>& /*outputs*/) {
  throw std::logic_error("only the ranks make lists");
}

}  // namespace gpubatch::engine
