#include "formula/reducer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

namespace gpubatch::formula {

Id Reducer::add(Graph& graph, Node node) {
  const auto& [domain, axes, groups] = node.as<Reducer>()->reduced;
  node.shape = domain;
  for (size_t axis = 0; axis < domain.size(); ++axis) {
    if (axes[axis]) node.shape[axis] = 1;
  }
  if (groups) node.shape[0] = *groups;
  for (size_t i = 0; i + (groups ? 1 : 0) < node.arguments.size(); ++i)
    node.arguments[i] = graph.beside_rows_of(domain, node.arguments[i]);
  return graph.add(std::move(node));
}

std::string Reducer::parameters() const {
  return fmt::format("{} {} {}", reduced.domain,
                     std::vector<int>(reduced.axes.begin(), reduced.axes.end()),
                     reduced.groups.value_or(SIZE_MAX));
}

void Reducer::work_out(const Graph& graph, Node& node) const {
  const Node& last = graph[node.arguments.back()];
  if (reduced.groups && last.flows()) node.width = std::max(node.width, last.width);
  node.is_barrier = node.is_total = reduced.axes.front();
  node.has_row_work |= node.flows();
}

std::optional<Carried> Reducer::carried(const Graph& graph, const Node& node, size_t axis,
                                        size_t length) const {
  Reduced shorter = reduced;
  shorter.domain[axis] = length;
  Carried result = Carried::by_broadcasting(graph, node, axis);
  if (reduced.groups) result.axes.back() = Along::nowhere;
  result.op = reduced.axes[axis] ? nullptr : over(shorter);
  return result.op ? std::optional(result) : std::nullopt;
}

size_t Reducer::lower(const Use& use) const {
  Lowering& lowering = use.lowering;
  if (!use.node.is_streamed && !lowering.is_for(use.id))
    return use.emit(use.table_load(use.id, use.map));
  const Along rows = use.map[0];
  ensure(rows.axis == 0, "work within rows is used across them");
  const size_t temporary =
      lowering.once(fmt::format("rows {} {} {}", use.id, rows.start, rows.step), [&] {
        Stage stage = within_rows(lowering, use.node, rows);
        const size_t results = stage.results[0].place = lowering.add_temporary(stage.kept());
        lowering.add_stage(std::move(stage));
        return results;
      });
  return use.load_temporary(temporary);
}

size_t Reducer::partial_bytes(const Node& node, const Sizing& /*sizing*/) const {
  return elements_in(node.shape) * 2 * sizeof(Word);
}

void Reducer::give_groups(Lowering& lowering, Draft& draft, const Node& node) const {
  if (!reduced.groups) return;
  draft.stage.groups = *reduced.groups;
  draft.stage.row_groups = lowering.temporary_of_groups(node.arguments.back());
}

}  // namespace gpubatch::formula
