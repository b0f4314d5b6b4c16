#include "engine/plan/pacing.hpp"

#include <algorithm>
#include <bit>

namespace gpubatch::engine {

Pacer::Pacer(size_t ranks, size_t lanes, double aim_seconds, double task_seconds)
    : ranks_(ranks),
      lanes_(lanes),
      aim_seconds_(aim_seconds),
      task_seconds_(std::max(task_seconds, 1e-5)) {}

size_t Pacer::next(size_t remaining, double longest_seconds) const {
  // Stretch rounds whose reductions would take over 2% of the time, but within reason.
  const double aim =
      std::min(std::clamp(50 * reduce_seconds_, aim_seconds_, 12 * aim_seconds_), longest_seconds);
  // Blocks of a power of two tend to be whole subtrees, which are the fewest to send.
  const size_t block =
      std::bit_floor(static_cast<size_t>(std::clamp(1.4 * aim / task_seconds_, 1.0, 1e12)));
  const size_t window = std::max(block, std::bit_ceil(lanes_)) * ranks_;
  return remaining <= window + window / 4 ? remaining : window;
}

double Pacer::seconds_for(size_t tasks) const {
  return static_cast<double>(ceil_div(tasks, ranks_)) * task_seconds_ + reduce_seconds_;
}

void Pacer::learn(size_t tasks, double stream_seconds, double reduce_seconds) {
  // One quick round, perhaps from a cache, must not make the next a very long one.
  task_seconds_ =
      std::max(stream_seconds / static_cast<double>(ceil_div(tasks, ranks_)), task_seconds_ / 64);
  reduce_seconds_ = reduce_seconds;
}

size_t WindowHistory::next(size_t first, size_t wanted, size_t most) {
  const auto later = ends_.upper_bound(first);
  if (later != ends_.begin() && std::prev(later)->second > first) {
    const auto [start, end] = *std::prev(later);
    return start == first && end - first <= most ? end - first : std::min(wanted, end - first);
  }
  const size_t length = later == ends_.end() ? wanted : std::min(wanted, later->first - first);
  ends_.emplace(first, first + length);
  return length;
}

const Blocks& WindowHistory::blocks_of(Range window, const Balance& balance) {
  Blocks& blocks = blocks_[window.first];
  if (blocks.empty() || blocks.back() != window.end() || balance.are_lopsided(blocks))
    blocks = balance.share_out(window);
  return blocks;
}

}  // namespace gpubatch::engine
