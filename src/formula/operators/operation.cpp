#include "core/error.hpp"
#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// Arithmetic or a function, of one or two arguments.
class Operation final : public ElementwiseOperator {
 public:
  explicit Operation(Op which) : op(which) {}

  [[nodiscard]] std::string parameters() const override {
    return std::to_string(static_cast<int>(op));
  }
  [[nodiscard]] size_t lower(const Use& use) const override {
    Instruction it{Instruction::Kind::operation, {use.argument(0), use.argument(1)}, op};
    if (can_fail(op)) it.check = use.lowering.check_of(use.node);
    return use.emit(std::move(it));
  }

  const Op op;
};

}  // namespace

bool can_fail(Op op) {
  switch (op) {
#define GPUBATCH_CASE(name, Operand, Result, result, failure) \
  case Op::name: return std::string_view(#failure) != "false";
    GPUBATCH_OPERATIONS(GPUBATCH_CASE)  // NOLINT(bugprone-branch-clone)
#undef GPUBATCH_CASE
    default: return false;
  }
}

Id Graph::apply(Op op, Id a, std::optional<Id> b, const std::string& complaint) {
  const auto left = word_of(a);
  const auto right = word_of(b.value_or(a));
  if (!left || !right) {
    return elementwise({.op = std::make_shared<Operation>(op),
                        .arguments = {a, b.value_or(a)},
                        .complaint = complaint});
  }
  const auto word = apply_once(op, *left, *right);
  if (!word) throw InputError(complaint, {.option = "formula"});
  return constant(*word);
}

std::optional<Op> Graph::operation_of(Id id) const {
  const auto* operation = nodes_[id].as<Operation>();
  return operation == nullptr ? std::nullopt : std::optional(operation->op);
}

}  // namespace gpubatch::formula
