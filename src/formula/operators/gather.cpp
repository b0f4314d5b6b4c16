#include <fmt/format.h>

#include <functional>
#include <map>
#include <utility>

#include "core/hash.hpp"
#include "formula/evaluator.hpp"
#include "formula/operators/cells.hpp"
#include "io/views.hpp"

namespace gpubatch::formula {
namespace {

/// Picks positions along an axis as its argument is read.
class Gather final : public SourceOperator {
 public:
  Gather(size_t axis, Table positions) : axis_(axis), positions_(std::move(positions)) {}

  [[nodiscard]] std::string parameters() const override {
    Hasher hasher;
    hasher.add(std::as_bytes(std::span(*positions_)));
    return fmt::format("{} {}", axis_, hasher.value());
  }

  [[nodiscard]] Sources evaluate(Evaluator& evaluator, const Node& node) const override {
    const Id argument = node.arguments[0];
    SharedSource whole = evaluator.source_of(argument);
    // Out of order, each chunk of a file would be decoded many times.
    if (!whole->reads_tiles_cheaply()) whole = evaluator.stored(argument);
    std::vector<io::Positions> axes;
    for (const size_t length : whole->shape().axes()) axes.push_back(io::Positions::all(length));
    axes.at(axis_) = io::Positions(std::vector<size_t>(positions_->begin(), positions_->end()));
    return {std::make_shared<io::Selection>(std::move(whole), std::move(axes))};
  }

 private:
  size_t axis_;
  Table positions_;
};

}  // namespace

Id gather_along(Graph& graph, Id source, size_t axis, const Table& positions) {
  Lengths shape = graph[source].shape;
  shape[axis] = positions->size();
  const Id made =
      graph.add({.op = std::make_shared<Gather>(axis, positions), .arguments = {source}});
  return graph.result(made, 0, shape, graph[source].dtype.value());
}

std::optional<Id> gathered_at_inputs(Graph& graph, Id id, size_t axis, const Table& positions) {
  const size_t later_axes = graph[id].shape.size() - axis;
  std::map<Id, std::optional<Id>> done;
  const std::function<std::optional<Id>(Id)> gathered = [&](Id part) -> std::optional<Id> {
    if (done.contains(part)) return done[part];
    const Node& node = graph[part];
    const size_t rank = node.shape.size();
    if (rank < later_axes || node.shape[rank - later_axes] == 1) return part;
    if (graph.is_input(part)) return gather_along(graph, part, rank - later_axes, positions);
    // A failure would name the wrong row.
    const auto operation = graph.operation_of(part);
    if (node.as<ElementwiseOperator>() == nullptr || (operation && can_fail(*operation)))
      return done[part] = std::nullopt;
    Node copy{.op = node.op, .dtype = node.dtype};
    for (const Id argument : node.arguments) {
      const auto own = gathered(argument);
      if (!own) return done[part] = std::nullopt;
      copy.arguments.push_back(*own);
    }
    return done[part] = graph.elementwise(std::move(copy));
  };
  return gathered(id);
}

}  // namespace gpubatch::formula
