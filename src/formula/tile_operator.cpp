#include "formula/tile_operator.hpp"

#include <set>
#include <utility>

#include "engine/model/computed_source.hpp"
#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

class TileOperatorSource final : public engine::ComputedSource {
 public:
  TileOperatorSource(const TileOperator& op, const Node& node, Sources arguments)
      : ComputedSource(node.dtype.value_or(DType::int64), node.shape, op.grain(),
                       std::move(arguments), {}, "a computed array"),
        op_(op) {}

  [[nodiscard]] Box needs(size_t argument, const Box& box) const override {
    return op_.needs(argument, box);
  }
  [[nodiscard]] size_t scratch_bytes(const Box& box) const override {
    return op_.scratch_bytes(box);
  }
  [[nodiscard]] std::string explain(size_t fault) const override { return op_.explain(fault); }

  [[nodiscard]] BoxKernel kernel(const engine::KernelSetup& setup,
                                 const Demand& demand) const override {
    std::byte* scratch = setup.scratch.take<std::byte>(demand.scratch_bytes);
    const std::vector<Table> tables = op_.tables();
    bool must_upload = setup.backend == engine::Backend::gpu;
    std::vector<const Word*> places;
    for (const Table& table : tables)
      places.push_back(must_upload ? setup.scratch.take<Word>(table->size()) : table->data());
    return [=, this](const BoxTile& result, const std::vector<BoxTile>& tiles,
                     const engine::Work& lane) mutable {
      for (size_t i = 0; must_upload && i < tables.size(); ++i) {
        if (tables[i]->empty()) continue;
        lane.launcher.stream->copy(const_cast<Word*>(places[i]), tables[i]->data(),
                                   tables[i]->size() * sizeof(Word));
      }
      must_upload = false;
      op_.run({result, tiles, places, scratch, lane});
    };
  }

 private:
  const TileOperator& op_;
};

}  // namespace

void TileOperator::work_out(const Graph& /*graph*/, Node& node) const {
  node.reads_inputs = node.is_streamed;
  node.has_row_work = node.skips_rows = false;
  node.width = elements_in(node.shape, 1);
}

SharedSource TileOperator::computed_from(const Node& node, Sources arguments) const {
  return std::make_shared<TileOperatorSource>(*this, node, std::move(arguments));
}

Reach reach_along(const Graph& graph, Id id, size_t axis) {
  const Lengths& shape = graph[id].shape;
  Reach reach = Reach::none;
  std::set<Id> seen;
  for (std::vector<Id> open{id}; !open.empty() && shape[axis] > 1;) {
    const Node& node = graph[open.back()];
    const bool is_new = seen.insert(open.back()).second;
    open.pop_back();
    if (!is_new || !node.flows() || node.shape != shape) continue;
    open.insert(open.end(), node.arguments.begin(), node.arguments.end());
    const auto* op = node.as<TileOperator>();
    if (op == nullptr) continue;
    if (const Lengths grain = op->grain(); !grain.empty() && grain[axis] == shape[axis])
      return Reach::whole_axis;
    if (axis == 0 && op->halo_rows() > 0) reach = Reach::halo;
  }
  return reach;
}

}  // namespace gpubatch::formula
