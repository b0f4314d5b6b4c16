#include "workloads/eval/row_order.hpp"

#include <algorithm>
#include <set>

#include "formula/language/builder.hpp"
#include "formula/operator.hpp"

namespace gpubatch::eval {
namespace {

using formula::Graph;
using formula::Node;

bool go_by_row(const Graph& graph, const std::vector<formula::Value>& values, size_t rows) {
  std::vector<formula::Id> waiting;
  for (const formula::Value& value : values) {
    for (const formula::Dimension& axis : value.axes) {
      if (axis.length == rows && !axis.is_groups()) return true;
    }
    waiting.push_back(value.node);
  }
  for (std::set<formula::Id> seen; !waiting.empty();) {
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

void require_settled_order(const formula::Formula& formula, const formula::ResultRequest& request,
                           const engine::Job& job) {
  // The labels are checked when the formula is built to be run.
  formula::Context context{.ignores_labels = true};
  for (const io::InputArray& input : job.inputs) context.inputs.push_back(&input.manifest());
  for (const io::Manifest* input : context.inputs) {
    if (input->order_doubt.empty()) continue;
    Graph graph;
    const formula::Builder builder(formula, context, graph);
    std::vector<formula::Value> wanted = builder.results;
    for (const auto& save : request.saves) wanted.push_back(builder.names.at(save.first));
    const size_t rows = input->shape.rows();
    const auto meets_its_rows = [&](const io::Manifest* other) {
      return other->shape.rows() == rows && other->order_doubt.empty();
    };
    if (std::ranges::any_of(context.inputs, meets_its_rows) || go_by_row(graph, wanted, rows))
      io::require_settled_order(*input);
  }
}

}  // namespace gpubatch::eval
