#include <algorithm>
#include <utility>

#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// The rows of a table that a vector numbers.
class Take final : public Operator {
 public:
  void work_out(const Graph& graph, Node& node) const override {
    const Node& numbers = graph[node.arguments[1]];
    if (numbers.flows()) node.width = std::max(node.width, numbers.width);
  }
  [[nodiscard]] bool goes_by_row(const Graph& graph, const Node& node, size_t rows) const override {
    return graph[node.arguments[0]].shape[0] == rows;
  }
  [[nodiscard]] size_t lower(const Use& use) const override {
    const Id table = use.node.arguments[0];
    Map within = use.map;
    within[0] = {};
    Instruction lookup = use.table_load(table, within);
    lookup.kind = Instruction::Kind::take;
    lookup.word = elements_in(use.lowering.graph[table].shape, 1);
    lookup.arguments = {use.lowering.value_of(use.draft, use.node.arguments[1], {use.map[0]})};
    return use.emit(std::move(lookup));
  }
};

}  // namespace

Id Graph::take(Id table, Id numbers) {
  Lengths shape = nodes_[table].shape;
  shape[0] = nodes_[numbers].shape[0];
  return add({std::make_shared<Take>(), std::move(shape), {table, numbers}});
}

}  // namespace gpubatch::formula
