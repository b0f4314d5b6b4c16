#include "formula/row_order.hpp"

#include <algorithm>
#include <set>

#include "formula/operator.hpp"

namespace gpubatch::formula {
namespace {

bool go_by_row(const Graph& graph, const std::vector<Value>& values, size_t rows) {
  std::vector<Id> waiting;
  for (const Value& value : values) {
    for (const Dimension& axis : value.axes) {
      if (axis.length == rows && !axis.is_groups()) return true;
    }
    waiting.push_back(value.node);
  }
  for (std::set<Id> seen; !waiting.empty();) {
    const Node& node = graph[waiting.back()];
    const bool is_new = seen.insert(waiting.back()).second;
    waiting.pop_back();
    if (!is_new) continue;
    if (node.op->goes_by_row(graph, node, rows)) return true;
    waiting.insert(waiting.end(), node.arguments.begin(), node.arguments.end());
  }
  return false;
}

}  // namespace

void require_settled_order(const std::vector<const io::Manifest*>& inputs, const Graph& graph,
                           const std::vector<Value>& values) {
  for (const io::Manifest* input : inputs) {
    if (input->order_doubt.empty()) continue;
    const size_t rows = input->shape.rows();
    const auto meets_its_rows = [&](const io::Manifest* other) {
      return other->shape.rows() == rows && other->order_doubt.empty();
    };
    if (std::ranges::any_of(inputs, meets_its_rows) || go_by_row(graph, values, rows))
      io::require_settled_order(*input);
  }
}

}  // namespace gpubatch::formula
