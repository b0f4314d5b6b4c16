#include "formula/operator.hpp"

#include "formula/evaluator.hpp"

namespace gpubatch::formula {

Carried Carried::by_broadcasting(const Graph& graph, const Node& node, size_t axis) {
  const size_t from_end = node.domain().size() - axis;
  Carried carried;
  for (const Id argument : node.arguments) {
    const Lengths& shape = graph[argument].shape;
    const bool varies = shape.size() >= from_end && shape[shape.size() - from_end] != 1;
    carried.axes.push_back(varies ? shape.size() - from_end : Along::nowhere);
  }
  return carried;
}

size_t Operator::lower(const Use& use) const {
  return use.node.is_streamed ? use.load_source() : use.emit(use.table_load(use.id, use.map));
}

void SourceOperator::work_out(const Graph& /*graph*/, Node& node) const { node.is_barrier = true; }

Sources PassOperator::evaluate(Evaluator& evaluator, const Node& node) const {
  Sources arguments;
  for (const Id id : node.arguments) {
    ensure(evaluator.graph()[id].dtype.has_value(), "an operator's argument has no type");
    arguments.push_back(evaluator.source_for_rows(id));
  }
  return run(evaluator.runner(), arguments);
}

}  // namespace gpubatch::formula
