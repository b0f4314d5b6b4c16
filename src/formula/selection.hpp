#pragma once

#include "formula/graph.hpp"

namespace gpubatch::formula {

/// Finds exact quantiles of each cell by counting. For every rank that is wanted there is an
/// interval of keys. Each pass counts the keys in its bins, and the bin with that rank is the next.
class Selection {
 public:
  Selection(std::vector<Quantile> quantiles, size_t cells)
      : quantiles_(std::move(quantiles)), cells_(cells) {}

  [[nodiscard]] bool is_done() const;
  /// Of each cell in the next pass.
  [[nodiscard]] size_t intervals() const { return targets_.empty() ? 1 : 2 * quantiles_.size(); }
  /// Of each interval: at most as many as fit in so many counters, within limits.
  [[nodiscard]] size_t bins_for(size_t counters) const;
  [[nodiscard]] size_t partial_bytes(size_t bins) const {
    return cells_ * intervals() * (bins + 2) * sizeof(Word);
  }

  /// The Intervals of a pass with so many bins.
  [[nodiscard]] Table plan(size_t bins) const;
  /// Takes in the partial of that pass.
  void narrow(const Word* partial, size_t bins);
  [[nodiscard]] Table result(size_t quantile) const;

  /// All that it has learnt, for other ranks and for a checkpoint.
  [[nodiscard]] size_t state_bytes() const {
    return cells_ * 2 * quantiles_.size() * sizeof(Target);
  }
  [[nodiscard]] std::string state() const;
  void restore(std::string_view state);

 private:
  struct Target {
    Word low;
    Word high;
    Word rank;   ///< among the keys from `low` on
    Word count;  ///< of the whole cell
  };

  [[nodiscard]] std::vector<Interval> intervals_for(size_t bins) const;

  std::vector<Quantile> quantiles_;
  size_t cells_;
  std::vector<Target> targets_;  ///< two for each quantile of each cell; none before the first pass
};

}  // namespace gpubatch::formula
