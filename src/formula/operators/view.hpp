#pragma once

#include <utility>

#include "formula/operator.hpp"

namespace gpubatch::formula {

/// A slice or a transposition, which only changes how its argument is indexed.
class View final : public Operator {
 public:
  explicit View(std::vector<Along> axes) : along(std::move(axes)) {}

  [[nodiscard]] std::string parameters() const override;
  void work_out(const Graph& graph, Node& node) const override;
  [[nodiscard]] bool goes_by_row(const Graph& graph, const Node& node, size_t rows) const override;
  [[nodiscard]] size_t lower(const Use& use) const override;
  [[nodiscard]] bool is_free() const override { return true; }

  const std::vector<Along> along;  ///< One for each axis of the argument.
};

}  // namespace gpubatch::formula
