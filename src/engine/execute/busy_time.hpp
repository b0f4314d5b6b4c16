#pragma once

#include <map>
#include <mutex>

namespace gpubatch::engine {

/// Seconds on a clock that a rank's lanes share.
struct Interval {
  double start = 0;
  double end = 0;
};

/// The time during which at least one kernel ran. Intervals come from many threads, roughly in
/// order.
class BusyTime {
 public:
  void add(Interval interval);
  [[nodiscard]] double seconds() const;

 private:
  mutable std::mutex mutex_;
  std::map<double, double> recent_;  ///< disjoint intervals, from start to end
  double seconds_ = 0;
};

}  // namespace gpubatch::engine
