#include <utility>

#include "formula/evaluator.hpp"

namespace gpubatch::formula {
namespace {

/// One of the arrays that a SourceOperator has made. Passes get a small one as a table.
class Result final : public Operator {
 public:
  explicit Result(size_t number) : number_(number) {}

  [[nodiscard]] std::string parameters() const override { return std::to_string(number_); }
  void work_out(const Graph& /*graph*/, Node& node) const override {
    node.reads_inputs = node.is_streamed;
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] bool is_stored() const override { return true; }
  [[nodiscard]] SharedSource source(Evaluator& evaluator, Id id) const override {
    const Node& node = evaluator.graph()[id];
    SharedSource made = evaluator.sources_made_by(node.arguments[0]).at(number_);
    ensure(made->shape().elements() == elements_in(node.shape) && made->dtype() == node.dtype,
           "an operator's result is not as it was declared");
    return made;
  }

 private:
  size_t number_;
};

}  // namespace

Id Graph::result(Id made, size_t number, Lengths shape, DType dtype) {
  return add({std::make_shared<Result>(number), std::move(shape), {made}, dtype});
}

}  // namespace gpubatch::formula
