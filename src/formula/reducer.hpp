#pragma once

#include <utility>

#include "formula/lowering.hpp"
#include "formula/schedule.hpp"

namespace gpubatch::formula {

/// What the totals of one pass may use.
struct Allowance {
  Cut cut;
  size_t counters;
  size_t first_counters;  ///< For a pass in which nearly every key counts.
};

/// One or several nodes that reduce the rows, while their passes run. Every rank has the same.
class Total {
 public:
  virtual ~Total() = default;

  /// Totals add their stages in the rising order of this, which a checkpoint relies on.
  [[nodiscard]] virtual std::vector<size_t> order() const { return {0}; }
  /// Whether it will work this node out too, for less than a total of its own would take.
  virtual bool adopts(const Graph& /*graph*/, Id /*id*/) { return false; }
  [[nodiscard]] virtual bool is_done() const = 0;
  virtual void add_stages(Lowering& lowering, const Allowance& allowance) = 0;
  /// Takes in that pass's partial, which is null except on rank 0. Collective.
  virtual void take(const std::byte* partial, Evaluator& evaluator) = 0;

  /// One that narrows a state down over many passes does so in a loop, so that a checkpoint holds
  /// the state and not the partial of every pass. It is empty for any other.
  [[nodiscard]] virtual std::string loop_state() const { return ""; }
  /// Takes its own bytes from the front of `states`.
  virtual void restore(std::string_view& /*states*/) {}
  /// Gives the evaluator the tables that it has yet to get.
  virtual void deliver(Evaluator& /*evaluator*/) const {}
};

/// Reduces some axes: within each row as a stage of the pass that uses it, and else as a total.
class Reducer : public Operator {
 public:
  explicit Reducer(Reduced axes) : reduced(std::move(axes)) {}

  /// Adds the node of a reducer, which has all but its shape.
  static Id add(Graph& graph, Node node);

  [[nodiscard]] std::string parameters() const override;
  [[nodiscard]] const Lengths& domain(const Node& /*node*/) const final { return reduced.domain; }
  void work_out(const Graph& graph, Node& node) const final;
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const final { return false; }
  [[nodiscard]] std::optional<Carried> carried(const Graph& graph, const Node& node, size_t axis,
                                               size_t length) const final;
  [[nodiscard]] size_t lower(const Use& use) const final;

  /// Whether its bits depend on how the rows are cut.
  [[nodiscard]] virtual bool depends_on_order() const { return false; }
  /// Whether one pass always finishes it, with a state for each result.
  [[nodiscard]] virtual bool takes_one_pass() const { return false; }
  /// Roughly, for sizing tasks.
  [[nodiscard]] virtual size_t partial_bytes(const Node& node, const Sizing& sizing) const;
  [[nodiscard]] virtual std::unique_ptr<Total> total(const Graph& graph, Id id) const = 0;

  /// A stage over its domain, for those of its rows.
  [[nodiscard]] Draft draft(Stage::Kind kind, Along rows = {0, 0, 1}) const {
    return {{kind, reduced.domain, reduced.axes}, rows};
  }
  /// Gives a total's stage the groups of its rows, if it has any.
  void give_groups(Lowering& lowering, Draft& draft, const Node& node) const;

  const Reduced reduced;

 protected:
  /// The same reduction of another domain. Null if a selection is not to be pushed through it.
  [[nodiscard]] virtual std::shared_ptr<const Reducer> over(const Reduced& /*axes*/) const {
    return nullptr;
  }
  /// The stage that reduces each of these rows, whose one result has no place yet.
  [[nodiscard]] virtual Stage within_rows(Lowering& lowering, const Node& node,
                                          Along rows) const = 0;
};

}  // namespace gpubatch::formula
