#pragma once

#include <string>
#include <vector>

#include "formula/graph.hpp"

namespace gpubatch::formula {

/// For each position of a result, a few positions of the argument and their weights.
struct Taps {
  size_t per_position;
  Lengths positions{};
  std::vector<double> weights{};

  void add(size_t position, double weight) {
    positions.push_back(position);
    weights.push_back(weight);
  }
};

/// Weighted sums along an axis of a typed node, as float64. A box needs all that lies between its
/// taps, so those of neighbours should be near each other.
Id blend(Graph& graph, Id source, size_t axis, const Taps& taps, std::string purpose);

}  // namespace gpubatch::formula
