#pragma once

#include <optional>
#include <vector>

#include "core/arithmetic.hpp"

namespace gpubatch::engine {

/// Where each rank's block of a window begins, and last where the window ends.
using Blocks = std::vector<size_t>;

/// Learns how fast each rank is, and shares windows out to match. That never changes a result.
class Balance {
 public:
  struct Laggard {
    size_t rank;
    double speed;  ///< as a share of the median rank's
  };

  explicit Balance(size_t ranks) : speeds_(ranks, 1), distances_(ranks, 0) {}

  /// Every rank gets a task if there are enough, so a slow one can show that it has recovered.
  [[nodiscard]] Blocks share_out(Range window) const;
  /// Whether blocks that were dealt before now take so much longer than new ones would, that their
  /// resident data is better given up.
  [[nodiscard]] bool are_lopsided(const Blocks& blocks) const;

  /// `rates` are tasks per second, or 0 for a rank that had none.
  void learn(const std::vector<double>& rates, double round_seconds);
  /// The slowest rank, if it has been far behind for a good while.
  [[nodiscard]] std::optional<Laggard> laggard() const;

 private:
  [[nodiscard]] double seconds_of(const Blocks& blocks) const;

  std::vector<double> speeds_;     ///< of late, where the median rank's is 1
  std::vector<double> distances_;  ///< speed times seconds, over all rounds
  double seconds_ = 0;
  size_t rounds_ = 0;
};

}  // namespace gpubatch::engine
