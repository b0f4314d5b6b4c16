#include <fmt/format.h>
#include <fmt/ranges.h>

#include <utility>

#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// The sum of each axis's position times its stride.
class Position final : public Operator {
 public:
  explicit Position(std::vector<int64_t> strides) : strides_(std::move(strides)) {}

  [[nodiscard]] std::string parameters() const override { return fmt::format("{}", strides_); }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node& node, size_t rows) const override {
    return !node.shape.empty() && node.shape[0] == rows;
  }
  [[nodiscard]] size_t lower(const Use& use) const override { return use.position(strides_); }
  [[nodiscard]] bool is_free() const override { return true; }

 private:
  std::vector<int64_t> strides_;
};

}  // namespace

Id Graph::position(const Lengths& shape, const std::vector<bool>& counted) {
  Node node{std::make_shared<Position>(strides_among(shape, counted, true)), shape};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (!counted[axis]) node.shape[axis] = 1;
  }
  return add(std::move(node));
}

Id Graph::provisional(const Lengths& shape) {
  return add({.op = std::make_shared<Position>(std::vector<int64_t>(shape.size())),
              .shape = shape,
              .is_provisional = true});
}

}  // namespace gpubatch::formula
