#include "engine/plan/balance.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace gpubatch::engine {

Blocks Balance::share_out(Range window) const {
  const size_t ranks = speeds_.size();
  const auto [slowest, fastest] = std::ranges::minmax(speeds_);
  // Even blocks tend to be whole subtrees, so they are worth a little waiting.
  const bool is_even = slowest > 0.9 * fastest || window.count <= ranks;
  const double total = std::accumulate(speeds_.begin(), speeds_.end(), 0.0);
  Blocks blocks{window.first};
  double share = 0;
  for (size_t rank = 0; rank + 1 < ranks; ++rank) {
    share += speeds_[rank] / total;
    const auto fair = static_cast<size_t>(std::round(share * static_cast<double>(window.count)));
    blocks.push_back(is_even ? even_share(window, ranks, rank).end()
                             : std::clamp(window.first + fair, blocks.back() + 1,
                                          window.end() - (ranks - 1 - rank)));
  }
  blocks.push_back(window.end());
  return blocks;
}

double Balance::seconds_of(const Blocks& blocks) const {
  double longest = 0;
  for (size_t rank = 0; rank < speeds_.size(); ++rank) {
    longest =
        std::max(longest, static_cast<double>(blocks[rank + 1] - blocks[rank]) / speeds_[rank]);
  }
  return longest;
}

bool Balance::are_lopsided(const Blocks& blocks) const {
  return seconds_of(blocks) >
         1.15 * seconds_of(share_out({blocks.front(), blocks.back() - blocks.front()}));
}

void Balance::learn(const std::vector<double>& rates, double round_seconds) {
  // A short round shows little but noise.
  if (round_seconds < 0.05 || std::ranges::count(rates, 0.0) > 0) return;
  std::vector<double> sorted = rates;
  std::ranges::sort(sorted);
  const double median = sorted[sorted.size() / 2];
  const double trust = std::min(round_seconds / (round_seconds + 0.3), rounds_ == 0 ? 1 : 0.6);
  for (size_t rank = 0; rank < rates.size(); ++rank) {
    // In ratios, so that a rank is as soon believed to be slow as to be fast.
    speeds_[rank] *= std::pow(rates[rank] / median / speeds_[rank], trust);
    distances_[rank] += rates[rank] / median * round_seconds;
  }
  seconds_ += round_seconds;
  ++rounds_;
}

std::optional<Balance::Laggard> Balance::laggard() const {
  const auto slowest = std::ranges::min_element(distances_);
  if (rounds_ < 3 || seconds_ < 2 || *slowest > 0.6 * seconds_) return std::nullopt;
  return Laggard{static_cast<size_t>(slowest - distances_.begin()), *slowest / seconds_};
}

}  // namespace gpubatch::engine
