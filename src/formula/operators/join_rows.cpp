#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// Lays the rows of its arguments into a temporary, end to end along a later axis than the first.
/// With one argument, it gives its rows another shape.
class JoinRows final : public Operator {
 public:
  explicit JoinRows(size_t joined_axis) : axis_(joined_axis) {}

  [[nodiscard]] std::string parameters() const override { return std::to_string(axis_); }
  void work_out(const Graph& graph, Node& node) const override {
    node.has_row_work = node.is_streamed;
    for (const Id id : node.arguments) {
      if (graph[id].flows()) node.width = std::max(node.width, graph[id].width);
    }
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] std::optional<Carried> carried(const Graph&, const Node& node, size_t axis,
                                               size_t) const override {
    const size_t parts = node.arguments.size();
    if (parts == 1 ? axis != 0 : axis == axis_) return std::nullopt;
    return Carried{Lengths(parts, axis)};
  }

  [[nodiscard]] size_t lower(const Use& use) const override {
    if (!use.node.is_streamed && !use.lowering.is_for(use.id))
      return use.emit(use.table_load(use.id, use.map));
    const Along rows = use.map[0];
    ensure(rows.axis == 0, "work within rows is used across them");
    const std::string key = fmt::format("rows {} {} {}", use.id, rows.start, rows.step);
    return use.load_temporary(use.lowering.once(key, [&] { return write_parts(use, rows); }));
  }

 private:
  [[nodiscard]] size_t write_parts(const Use& use, Along rows) const {
    Lowering& lowering = use.lowering;
    const Lengths& whole = use.node.shape;
    const size_t temporary = lowering.add_temporary(elements_in(whole, 1));
    int64_t offset = 0;
    for (const Id id : use.node.arguments) {
      const Lengths& shape = lowering.graph[id].shape;
      Draft write{{Stage::Kind::write, shape, std::vector<bool>(shape.size())}, rows};
      Map map{rows};
      for (size_t axis = 1; axis < shape.size(); ++axis) map.push_back({axis, 0, 1});
      write.stage.results = {{.value = lowering.value_of(write, id, map), .place = temporary}};
      write.stage.to =
          Affine::over(shape, row_order(use.node.arguments.size() == 1 ? shape : whole), offset);
      offset += narrow<int64_t>(elements_in(shape, axis_));
      lowering.add_stage(std::move(write.stage));
    }
    return temporary;
  }

  size_t axis_;
};

}  // namespace

Id Graph::join_rows(std::vector<Id> parts, size_t axis, Lengths shape) {
  return add({std::make_shared<JoinRows>(axis), std::move(shape), std::move(parts)});
}

}  // namespace gpubatch::formula
