#pragma once

#include <optional>
#include <string>

#include "core/json.hpp"

namespace gpubatch::devices {

struct Standard {
  /// A rate is slow below this share of the median of the others of its model.
  double slow_below = 0.8;
  /// Also compare CPUs and ranks that share a GPU, whose rates depend on their neighbours.
  bool compares_all = false;
};

/// Adds `verdict`, `faults` and `compared_with` to each rank's entry.
void give_verdicts(Json& devices, const Standard& standard);

/// Names each faulty device, with its faults. Nothing if there is none.
std::optional<std::string> list_faults(const Json& devices);

}  // namespace gpubatch::devices
