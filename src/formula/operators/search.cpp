#include <utility>

#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// The position of each of a vector's keys in a sorted table.
class BinarySearch final : public Operator {
 public:
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] size_t lower(const Use& use) const override {
    const Id sorted = use.node.arguments[0];
    Instruction lookup = use.table_load(sorted, Map(1));
    lookup.kind = Instruction::Kind::search;
    lookup.word = use.lowering.graph[sorted].shape[0];
    lookup.arguments = {use.lowering.value_of(use.draft, use.node.arguments[1], {use.map[0]})};
    return use.emit(std::move(lookup));
  }
};

}  // namespace

Id Graph::search(Id sorted, Id keys, bool is_provisional) {
  return add({.op = std::make_shared<BinarySearch>(),
              .shape = nodes_[keys].shape,
              .arguments = {sorted, keys},
              .is_provisional = is_provisional});
}

}  // namespace gpubatch::formula
