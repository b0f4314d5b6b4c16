#include "formula/lowering.hpp"

namespace gpubatch::formula {
namespace {

/// Says what its argument's words stand for, and changes none of them.
class Typed final : public ElementwiseOperator {
 public:
  [[nodiscard]] size_t lower(const Use& use) const override { return use.argument(0); }
  [[nodiscard]] bool is_free() const override { return true; }
};

}  // namespace

Id Graph::typed(Id source, DType dtype) {
  const Node& node = nodes_[source];
  return node.dtype && is_float(*node.dtype) == is_float(dtype) ? source : retyped(source, dtype);
}

Id Graph::retyped(Id source, DType dtype) {
  const Node& node = nodes_[source];
  if (node.dtype == dtype) return source;
  if (elements_in(node.shape) == 0)
    throw InputError("this needs an array that has values", {.option = "formula"});
  return add({std::make_shared<Typed>(), node.shape, {source}, dtype});
}

}  // namespace gpubatch::formula
