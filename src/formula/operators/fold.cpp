#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "formula/evaluator.hpp"
#include "formula/operators/transpose.hpp"
#include "formula/reducer.hpp"

namespace gpubatch::formula {
namespace {

/// Takes two arguments through an accumulator.
class Fold final : public Reducer {
 public:
  Fold(Accumulator kind, Reduced axes) : Reducer(std::move(axes)), accumulator(kind) {}

  [[nodiscard]] std::string parameters() const override {
    return fmt::format("{} {}", Reducer::parameters(), fmt::underlying(accumulator));
  }
  [[nodiscard]] bool depends_on_order() const override {
    return accumulator == Accumulator::sum || accumulator == Accumulator::variance ||
           accumulator == Accumulator::product;
  }
  [[nodiscard]] bool takes_one_pass() const override { return true; }
  [[nodiscard]] std::unique_ptr<Total> total(const Graph& graph, Id id) const override;

  const Accumulator accumulator;

 private:
  [[nodiscard]] std::shared_ptr<const Reducer> over(const Reduced& axes) const override {
    return std::make_shared<Fold>(accumulator, axes);
  }
  [[nodiscard]] Stage within_rows(Lowering& lowering, const Node& node, Along rows) const override {
    Draft within = draft(Stage::Kind::fold, rows);
    const size_t value = lowering.argument_of(within, node, 0);
    within.stage.results = {
        {value, lowering.argument_of(within, node, 1), accumulator, 0, lowering.check_of(node)}};
    return std::move(within.stage);
  }
};

class FoldTotal final : public Total {
 public:
  FoldTotal(const Node& node, Id id) : node_(node), fold_(*node.as<Fold>()), id_(id) {}

  [[nodiscard]] bool is_done() const override { return is_done_; }

  void add_stages(Lowering& lowering, const Allowance& /*allowance*/) override {
    lowering.begin_total(node_);
    const auto& [domain, axes, groups] = fold_.reduced;
    const std::string alike =
        fmt::format("{} {} {}", domain, std::vector<int>(axes.begin(), axes.end()),
                    groups ? node_.arguments.back() : SIZE_MAX);
    Draft& shared = lowering.shared_draft(alike, fold_.draft(Stage::Kind::fold));
    fold_.give_groups(lowering, shared, node_);
    const size_t value = lowering.argument_of(shared, node_, 0);
    const size_t second = lowering.argument_of(shared, node_, 1);
    offset_ = lowering.add_segment(elements_in(node_.shape), fold_.accumulator);
    shared.stage.results.push_back({value, second, fold_.accumulator, offset_});
  }

  void take(const std::byte* partial, Evaluator& evaluator) override {
    const size_t cells = elements_in(node_.shape);
    evaluator.set_table(id_, evaluator.shared(cells, [&](Word* words) {
      visit_state(fold_.accumulator, [&]<class State>(State) {
        for (size_t i = 0; i < cells; ++i) {
          const State& state = reinterpret_cast<const State*>(partial + offset_)[i];
          if (state.fails()) throw InputError(node_.complaint);
          words[i] = state.result();
        }
      });
    }));
    is_done_ = true;
  }

 private:
  const Node& node_;
  const Fold& fold_;
  Id id_;
  size_t offset_ = 0;
  bool is_done_ = false;
};

std::unique_ptr<Total> Fold::total(const Graph& graph, Id id) const {
  return std::make_unique<FoldTotal>(graph[id], id);
}

}  // namespace

Id Graph::fold(Accumulator accumulator, std::vector<Id> arguments, Reduced reduced,
               std::string purpose, std::string complaint) {
  return reduce_untransposed(
      *this, std::move(arguments), std::move(reduced), [&](std::vector<Id> stored, Reduced axes) {
        return Reducer::add(*this, {.op = std::make_shared<Fold>(accumulator, std::move(axes)),
                                    .arguments = std::move(stored),
                                    .complaint = std::move(complaint),
                                    .purpose = std::move(purpose)});
      });
}

/// Each row is a group of its own, and the greatest of one word is that word.
Id Graph::gather(Id source, Id numbers, size_t rows, std::string purpose) {
  const Lengths shape = nodes_[source].shape;
  std::vector<bool> axes(shape.size());
  axes[0] = true;
  return fold(Accumulator::max, {source, source, numbers}, {shape, axes, rows}, std::move(purpose));
}

Id Graph::collect(Id source) {
  const Lengths shape = nodes_[source].shape;
  if (shape.empty()) return reshape(collect(reshape(source, {1})), {});
  return gather(source, position({shape[0]}, {true}), shape[0], "keep a small array");
}

}  // namespace gpubatch::formula
