#include "formula/operator.hpp"

#include "formula/evaluator.hpp"

namespace gpubatch::formula {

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
