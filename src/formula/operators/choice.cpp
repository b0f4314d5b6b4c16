#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// The second argument where the first is true, and else the third.
class Choice final : public ElementwiseOperator {
 public:
  [[nodiscard]] size_t lower(const Use& use) const override {
    return use.emit({.kind = Instruction::Kind::choice,
                     .arguments = {use.argument(0), use.argument(1), use.argument(2)}});
  }
};

}  // namespace

Id Graph::choose(Id condition, Id if_true, Id if_false) {
  if (const auto known = word_of(condition)) {
    const bool is_true = *known != 0;
    if (nodes_[is_true ? if_false : if_true].shape.empty()) return is_true ? if_true : if_false;
  }
  return elementwise(
      {.op = std::make_shared<Choice>(), .arguments = {condition, if_true, if_false}});
}

}  // namespace gpubatch::formula
