#include <algorithm>
#include <utility>

#include "formula/evaluator.hpp"
#include "io/views.hpp"

namespace gpubatch::formula {
namespace {

/// Reads a stored array under another shape.
class Reshape final : public Operator {
 public:
  void work_out(const Graph& /*graph*/, Node& node) const override {
    node.width = elements_in(node.shape, 1);
  }
  [[nodiscard]] bool goes_by_row(const Graph& graph, const Node& node, size_t) const override {
    return graph[node.arguments[0]].shape[0] != node.shape[0];
  }
  [[nodiscard]] bool is_stored() const override { return true; }
  [[nodiscard]] SharedSource source(Evaluator& evaluator, Id id) const override {
    const Node& node = evaluator.graph()[id];
    return std::make_shared<io::Reshaped>(evaluator.source_of(node.arguments[0]),
                                          Shape(node.shape));
  }
};

Lengths without_ones(Lengths shape) {
  std::erase(shape, 1);
  return shape;
}

Lengths as_one_row(Lengths shape) {
  shape.insert(shape.begin(), 1);
  return shape;
}

/// For shapes that differ only in axes of length 1.
std::vector<Along> same_axes(const Lengths& old, const Lengths& shape) {
  std::vector<Along> along(old.size());
  size_t next = 0;
  for (size_t axis = 0; axis < old.size(); ++axis) {
    // The rows stay the rows, even if there is one.
    if (old[axis] == 1 && (axis > 0 || shape.empty() || shape[0] != 1)) continue;
    while (shape.at(next) != old[axis]) ++next;
    along[axis] = {next++, 0, 1};
  }
  return along;
}

/// Reshapes the arguments of elementwise work where that will do, so that the work stays fused.
Id reshape_stream(Graph& graph, Id id, const Lengths& shape, std::map<Id, Id>& done) {
  if (done.contains(id)) return done[id];
  const Node& node = graph[id];
  if (elements_in(node.shape) == 1) return graph.reshape(id, {});
  if (!node.flows()) return graph.reshape(id, shape);
  if (node.as<Reshape>() != nullptr) return graph.reshape(node.arguments[0], shape);
  const auto is_unbroadcast = [&](Id part) {
    return graph[part].shape == node.shape || elements_in(graph[part].shape) == 1;
  };
  if (node.as<ElementwiseOperator>() != nullptr &&
      std::ranges::all_of(node.arguments, is_unbroadcast)) {
    std::vector<Id> arguments;
    for (const Id part : node.arguments)
      arguments.push_back(reshape_stream(graph, part, shape, done));
    return done[id] = graph.elementwise({node.op, {}, arguments, node.dtype, node.complaint});
  }
  if (!graph.is_stored(id) && node.shape[0] == shape[0]) return graph.join_rows({id}, 1, shape);
  const Id stored = graph.store(id);
  if (!graph[stored].flows()) return graph.reshape(stored, shape);
  return graph.add({std::make_shared<Reshape>(), shape, {stored}, graph[stored].dtype});
}

}  // namespace

Id Graph::reshape(Id source, const Lengths& shape) {
  const Node& node = nodes_[source];
  if (node.shape == shape) return source;
  if (elements_in(shape) == 0) return table({}, shape);
  if (without_ones(node.shape) == without_ones(shape))
    return view(source, shape, same_axes(node.shape, shape));
  ensure(elements_in(shape) == elements_in(node.shape), "a reshape changes the size");
  if (!node.flows())
    return reshape(join_rows({reshape(source, as_one_row(node.shape))}, 1, as_one_row(shape)),
                   shape);
  std::map<Id, Id> done;
  return reshape_stream(*this, source, shape, done);
}

}  // namespace gpubatch::formula
