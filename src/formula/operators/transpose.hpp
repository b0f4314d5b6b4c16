#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "formula/graph.hpp"

// A view that changes the order of a streamed array's axes moves its elements, tile by tile. So
// work on such a view is done on the array as it lies, wherever that is possible.
namespace gpubatch::formula {

/// Arrays with their axes in the order in which they are stored.
struct Untransposed {
  std::vector<Id> ids;
  Lengths order;  ///< For each axis of the transposed arrays, its number in these.
};

/// Nothing unless all these are transposed alike, or are elementwise work on what is.
std::optional<Untransposed> untransposed(Graph& graph, const std::vector<Id>& ids, size_t axes);

/// Axis i of the result is axis `order[i]` of the source.
Id transposed(Graph& graph, Id source, const Lengths& order);

/// For Graph::view: the view's node, unless it is a plain view of this very source.
std::optional<Id> view_with_transposition(Graph& graph, Id source, const Lengths& shape,
                                          const std::vector<Along>& along);

/// Gives `reduce(arguments, reduced)`, if possible by reducing the arrays as they are stored.
template <class Reduce>
Id reduce_untransposed(Graph& graph, std::vector<Id> arguments, Reduced reduced,
                       const Reduce& reduce) {
  const auto stored =
      reduced.groups ? std::nullopt : untransposed(graph, arguments, reduced.domain.size());
  if (!stored) return reduce(std::move(arguments), std::move(reduced));
  Reduced own = reduced;
  for (size_t axis = 0; axis < stored->order.size(); ++axis) {
    own.domain[stored->order[axis]] = reduced.domain[axis];
    own.axes[stored->order[axis]] = reduced.axes[axis];
  }
  return transposed(graph, reduce(stored->ids, own), stored->order);
}

}  // namespace gpubatch::formula
