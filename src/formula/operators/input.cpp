#include <utility>

#include "formula/evaluator.hpp"

namespace gpubatch::formula {
namespace {

/// One of the formula's files.
class Input final : public Operator {
 public:
  explicit Input(size_t number) : number_(number) {}

  [[nodiscard]] std::string parameters() const override { return std::to_string(number_); }
  void work_out(const Graph& /*graph*/, Node& node) const override {
    node.is_streamed = node.reads_inputs = true;
  }
  [[nodiscard]] bool goes_by_row(const Graph&, const Node&, size_t) const override { return false; }
  [[nodiscard]] size_t lower(const Use& use) const override { return use.load_source(number_); }
  [[nodiscard]] bool is_stored() const override { return true; }
  [[nodiscard]] SharedSource source(Evaluator& evaluator, Id /*id*/) const override {
    return evaluator.input(number_);
  }

 private:
  size_t number_;
};

}  // namespace

Id Graph::input(size_t number, Lengths shape, DType dtype) {
  return add({.op = std::make_shared<Input>(number), .shape = std::move(shape), .dtype = dtype});
}

bool Graph::is_input(Id id) const { return nodes_[id].as<Input>() != nullptr; }

}  // namespace gpubatch::formula
