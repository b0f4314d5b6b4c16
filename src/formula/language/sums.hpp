#pragma once

#include <utility>
#include <vector>

#include "formula/language/reduce.hpp"

namespace gpubatch::formula {

/// Statistics that are arithmetic on sums of float64 over some axes of one shape. Sums that do not
/// need each other share a pass.
class Sums {
 public:
  /// A node with arithmetic.
  struct Term {
    Graph* graph;
    Id node;

    [[nodiscard]] Term with(Op op, Term other) const {
      return {graph, graph->apply(op, node, other.node)};
    }
    Term operator+(Term other) const { return with(Op::add, other); }
    Term operator-(Term other) const { return with(Op::subtract, other); }
    Term operator*(Term other) const { return with(Op::multiply, other); }
    Term operator/(Term other) const { return with(Op::divide, other); }
    [[nodiscard]] Term root() const { return with(Op::square_root, *this); }
    [[nodiscard]] Term is_number() const { return with(Op::equal, *this); }
    [[nodiscard]] Term where(Term condition, double otherwise) const {
      return {graph, graph->choose(condition.node, node, graph->real(otherwise))};
    }
  };

  Sums(Builder& builder, const Expression& place, Value shaped, std::vector<bool> axes)
      : builder_(builder), place_(place), shaped_(std::move(shaped)), axes_(std::move(axes)) {}

  [[nodiscard]] Term term(Id node) const { return {&builder_.graph(), node}; }
  [[nodiscard]] Term term(const Value& value) const {
    return term(builder_.as_real(place_, value));
  }
  [[nodiscard]] Term number(double value) const { return term(builder_.graph().real(value)); }

  /// It has the length 1 along the axes, and so broadcasts against the terms.
  [[nodiscard]] Term sum(Term terms) const {
    const Value all = builder_.with(shaped_, terms.node, Value::Type::real, DType::float64);
    return term(
        reduce(builder_, place_, all, {.name = "sum", .axes = axes_, .keeps_axes = true}).node);
  }

  /// From arithmetic on sums, without the axes that are summed.
  [[nodiscard]] Value result(Term statistic, DType dtype) const {
    Value kept = shaped_;
    kept.axes.clear();
    for (size_t axis = 0; axis < axes_.size(); ++axis) {
      if (!axes_[axis]) kept.axes.push_back(shaped_.axes[axis]);
    }
    kept.is_weak = false;
    return builder_.with(kept, builder_.graph().reshape(statistic.node, kept.lengths()),
                         Value::Type::real, dtype);
  }

 private:
  Builder& builder_;
  const Expression& place_;
  Value shaped_;
  std::vector<bool> axes_;
};

}  // namespace gpubatch::formula
