#pragma once

#include "core/arithmetic.hpp"

namespace gpubatch::stats {

/// Equal bins with numpy.histogram's edges: each holds its lower edge, and the last holds both.
/// Three more counters follow them, for values below the range, above it, and NaN.
class Histogram {
 public:
  Histogram() = default;
  Histogram(size_t bins, double low, double high)
      : bins_(bins),
        low_(low),
        high_(high),
        width_((high - low) / static_cast<double>(bins)),
        per_unit_(static_cast<double>(bins) / (high - low)) {}

  [[nodiscard]] GPUBATCH_FN size_t bins() const { return bins_; }
  [[nodiscard]] GPUBATCH_FN size_t below() const { return bins_; }
  [[nodiscard]] GPUBATCH_FN size_t above() const { return bins_ + 1; }
  [[nodiscard]] GPUBATCH_FN size_t counters() const { return bins_ == 0 ? 0 : bins_ + 3; }

  [[nodiscard]] GPUBATCH_FN double edge(size_t bin) const {
    return bin == bins_ ? high_ : static_cast<double>(bin) * width_ + low_;
  }

  [[nodiscard]] GPUBATCH_FN size_t counter_of(double value) const {
    if (value < low_) return below();
    if (value > high_) return above();
    if (!(value >= low_)) return bins_ + 2;
    auto bin = static_cast<size_t>(static_cast<std::int64_t>((value - low_) * per_unit_));
    if (bin >= bins_) bin = bins_ - 1;
    // The product may round across an edge.
    if (value < edge(bin)) return bin - 1;
    return bin + 1 < bins_ && value >= edge(bin + 1) ? bin + 1 : bin;
  }

 private:
  size_t bins_ = 0;
  double low_ = 0;
  double high_ = 0;
  double width_ = 0;
  double per_unit_ = 0;
};

}  // namespace gpubatch::stats
