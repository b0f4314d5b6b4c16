#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formula/evaluator.hpp"
#include "formula/reducer.hpp"
#include "formula/selection.hpp"

namespace gpubatch::formula {
namespace {

/// Finds a quantile of keys.
class Select final : public Reducer {
 public:
  Select(Quantile which, Reduced axes) : Reducer(std::move(axes)), quantile(which) {}

  [[nodiscard]] std::string parameters() const override {
    return fmt::format("{} {} {} {} {}", Reducer::parameters(), quantile.fraction,
                       quantile.is_median, fmt::underlying(quantile.method), quantile.of_singles);
  }
  [[nodiscard]] size_t partial_bytes(const Node& node, const Sizing& sizing) const override {
    const size_t states = Reducer::partial_bytes(node, sizing);
    if (elements_in(node.shape) <= 8) return states;
    return std::max(states * 8, sizing.counters() * sizeof(Word));
  }
  [[nodiscard]] std::unique_ptr<Total> total(const Graph& graph, Id id) const override;

  const Quantile quantile;

 private:
  [[nodiscard]] std::shared_ptr<const Reducer> over(const Reduced& axes) const override {
    return std::make_shared<Select>(quantile, axes);
  }
  [[nodiscard]] Stage within_rows(Lowering& lowering, const Node& node, Along rows) const override {
    Stage stage = draft(Stage::Kind::select, rows).stage;
    // The quantiles of one array share its keys.
    const std::string keys = fmt::format("keys {} {} {} {}", node.arguments[0],
                                         Reducer::parameters(), rows.start, rows.step);
    stage.source = lowering.once(keys, [&] { return write_keys(lowering, node, rows); });
    stage.quantile = quantile;
    stage.results = {{.value = 0}};
    return stage;
  }

  /// Gives a temporary with the keys of each result side by side.
  size_t write_keys(Lowering& lowering, const Node& node, Along rows) const {
    Draft write = draft(Stage::Kind::write, rows);
    Stage& stage = write.stage;
    std::vector<int64_t> strides = strides_among(reduced.domain, reduced.axes, true);
    const std::vector<int64_t> kept = strides_among(reduced.domain, reduced.axes, false);
    for (size_t axis = 0; axis < strides.size(); ++axis)
      strides[axis] += kept[axis] * static_cast<int64_t>(stage.folded());
    stage.to = Affine::over(reduced.domain, strides);
    const size_t value = lowering.argument_of(write, node, 0);
    const size_t keys = lowering.add_temporary(stage.width());
    stage.results = {{.value = value, .place = keys}};
    lowering.add_stage(std::move(stage));
    return keys;
  }
};

/// The quantiles of the same keys, which share their counts.
class CountingTotal final : public Total {
 public:
  CountingTotal(const Graph& graph, Id id) : node_(graph[id]), select_(*node_.as<Select>()) {
    adopts(graph, id);
  }

  [[nodiscard]] std::vector<size_t> order() const override {
    std::vector<size_t> key{2};
    key.insert(key.end(), node_.arguments.begin(), node_.arguments.end());
    key.insert(key.end(), select_.reduced.axes.begin(), select_.reduced.axes.end());
    return key;
  }

  bool adopts(const Graph& graph, Id id) override {
    const auto* other = graph[id].as<Select>();
    if (other == nullptr || graph[id].arguments != node_.arguments ||
        other->reduced.axes != select_.reduced.axes)
      return false;
    const auto quantile_of = [&](Id select) { return graph[select].as<Select>()->quantile; };
    ids_.push_back(id);
    std::ranges::sort(ids_, {}, [&](Id it) { return std::pair(quantile_of(it).fraction, it); });
    std::vector<Quantile> quantiles(ids_.size());
    std::ranges::transform(ids_, quantiles.begin(), quantile_of);
    selection_ = {quantiles, elements_in(node_.shape)};
    return true;
  }

  [[nodiscard]] bool is_done() const override { return selection_.is_done(); }

  void add_stages(Lowering& lowering, const Allowance& allowance) override {
    const bool is_first = selection_.intervals() == 1 && elements_in(node_.shape) <= 8;
    bins_ = selection_.bins_for(is_first ? allowance.first_counters : allowance.counters);
    lowering.begin_total(node_);
    Draft tally = select_.draft(Stage::Kind::tally);
    select_.give_groups(lowering, tally, node_);
    Stage& stage = tally.stage;
    stage.intervals = selection_.intervals();
    stage.bins = bins_;
    stage.source = lowering.add_table(selection_.plan(bins_));
    const size_t value = lowering.argument_of(tally, node_, 0);
    offset_ = lowering.add_segment(2 * stage.all_intervals(), Accumulator::max);
    lowering.add_segment(bins_ * stage.all_intervals(), Accumulator::count);
    stage.results = {{.value = value, .place = offset_}};
    lowering.add_stage(std::move(stage));
  }

  void take(const std::byte* partial, Evaluator& evaluator) override {
    // The intervals themselves, their plan for a pass, and the copies that a loop saves.
    evaluator.runner().job.hold(holder(), 4 * selection_.state_bytes());
    std::string state(selection_.state_bytes(), '\0');
    evaluator.runner().from_root(std::as_writable_bytes(std::span(state)), [&] {
      selection_.narrow(reinterpret_cast<const Word*>(partial + offset_), bins_);
      selection_.state().copy(state.data(), state.size());
    });
    selection_.restore(state);
  }

  [[nodiscard]] std::string loop_state() const override { return selection_.state(); }

  void restore(std::string_view& states) override {
    selection_.restore(states.substr(0, selection_.state_bytes()));
    states.remove_prefix(selection_.state_bytes());
  }

  void deliver(Evaluator& evaluator) const override {
    evaluator.runner().job.hold(holder(), 0);
    for (size_t i = 0; i < ids_.size(); ++i) evaluator.set_table(ids_[i], selection_.result(i));
  }

 private:
  [[nodiscard]] std::string holder() const { return "the intervals of " + node_.purpose; }

  const Node& node_;
  const Select& select_;
  std::vector<Id> ids_;
  Selection selection_{{}, 0};
  size_t bins_ = 0;
  size_t offset_ = 0;
};

std::unique_ptr<Total> Select::total(const Graph& graph, Id id) const {
  return std::make_unique<CountingTotal>(graph, id);
}

}  // namespace

Id Graph::select(Quantile quantile, std::vector<Id> arguments, Reduced reduced,
                 std::string purpose) {
  return Reducer::add(*this, {.op = std::make_shared<Select>(quantile, std::move(reduced)),
                              .arguments = std::move(arguments),
                              .purpose = std::move(purpose) + " (counting, in a few passes)"});
}

}  // namespace gpubatch::formula
