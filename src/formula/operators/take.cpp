#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formula/lowering.hpp"
#include "formula/operators/picking.hpp"

namespace gpubatch::formula {
namespace {

/// The positions along some axes of a table that a second argument numbers, in row order.
class Take final : public Operator {
 public:
  explicit Take(Range axes) : axes_(axes) {}

  [[nodiscard]] std::string parameters() const override {
    return fmt::format("{} {}", axes_.first, axes_.count);
  }
  void work_out(const Graph& graph, Node& node) const override {
    const Node& numbers = graph[node.arguments[1]];
    if (numbers.flows()) node.width = std::max(node.width, numbers.width);
  }
  [[nodiscard]] bool goes_by_row(const Graph& graph, const Node& node, size_t rows) const override {
    return graph[node.arguments[0]].shape[0] == rows;
  }
  [[nodiscard]] std::optional<Carried> carried(const Graph& graph, const Node& node, size_t axis,
                                               size_t /*length*/) const override {
    const size_t end = axes_.first + graph[node.arguments[1]].shape.size();
    if (axis >= axes_.first && axis < end) return Carried{{Along::nowhere, axis - axes_.first}};
    return Carried{{axis < end ? axis : axis - end + axes_.end(), Along::nowhere}};
  }
  [[nodiscard]] size_t lower(const Use& use) const override {
    const Graph& graph = use.lowering.graph;
    const Id table = use.node.arguments[0];
    const Id numbers = use.node.arguments[1];
    const auto first = use.map.begin() + narrow<std::ptrdiff_t>(axes_.first);
    const auto last = first + std::ssize(graph[numbers].shape);
    Map within(use.map.begin(), first);
    within.resize(axes_.end());
    within.insert(within.end(), last, use.map.end());
    Instruction lookup = use.table_load(table, within);
    lookup.kind = Instruction::Kind::take;
    lookup.word = elements_in(graph[table].shape, axes_.end());
    lookup.arguments = {use.lowering.value_of(use.draft, numbers, Map(first, last))};
    return use.emit(std::move(lookup));
  }

 private:
  Range axes_;
};

}  // namespace

Id take_along(Graph& graph, Id table, Range axes, Id numbers) {
  return graph.add({std::make_shared<Take>(axes),
                    spliced(graph[table].shape, axes, graph[numbers].shape),
                    {table, numbers}});
}

Id Graph::take(Id table, Id numbers) { return take_along(*this, table, {0, 1}, numbers); }

}  // namespace gpubatch::formula
