#include "engine/execute/busy_time.hpp"

#include <algorithm>
#include <iterator>

namespace gpubatch::engine {

void BusyTime::add(Interval interval) {
  const std::lock_guard lock(mutex_);
  auto next = recent_.upper_bound(interval.end);
  while (next != recent_.begin() && std::prev(next)->second >= interval.start) {
    const auto overlapped = std::prev(next);
    seconds_ -= overlapped->second - overlapped->first;
    interval = {std::min(interval.start, overlapped->first),
                std::max(interval.end, overlapped->second)};
    next = recent_.erase(overlapped);
  }
  recent_.emplace(interval.start, interval.end);
  seconds_ += interval.end - interval.start;

  constexpr std::size_t remembered = 4096;
  if (recent_.size() > remembered) recent_.erase(recent_.begin());
}

double BusyTime::seconds() const {
  const std::lock_guard lock(mutex_);
  return seconds_;
}

}  // namespace gpubatch::engine
