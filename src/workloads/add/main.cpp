#include <algorithm>

#include "engine/workload.hpp"
#include "workloads/add/add.hpp"

namespace gpubatch::add {
namespace {

class Add final : public engine::WorkloadOf<Problem> {
 public:
  explicit Add(const engine::Context& context)
      : context_(context),
        a_(context.inputs[0]),
        b_(context.inputs[1]),
        output_(result_type(a_.dtype(), b_.dtype())),
        item_bytes_(std::max(size_of(a_.dtype()) + size_of(b_.dtype()), size_of(output_))),
        tasks_(context.tasks_of(a_.shape().elements(), item_bytes_)) {
    problem_ = {a_.dtype(), b_.dtype()};
    engine::require_fit(
        a_.shape().rows() == b_.shape().rows() && same_table(a_.shape(), b_.shape()), a_, b_,
        "they need the same shape");
  }

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = tasks_.parts(),
            .operations = static_cast<double>(a_.shape().elements()),
            .yield = engine::Yield::slice,
            .outputs = {{output_, a_.shape()}},
            .tolerance = engine::tolerance_of(output_)};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    const Range elements = tasks_[number];
    return context_.elementwise(elements, item_bytes_, engine::Slice::of_elements(elements));
  }

  [[nodiscard]] std::string explain_fault(size_t index) const override {
    return "the sum overflows int64 at " + a_.locate(index);
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    io::ArrayValues a(a_);
    io::ArrayValues b(b_);
    for (size_t i = 0; i < a_.shape().elements(); ++i) {
      comparison.expect_element(i, a[i] + b[i], std::abs(a[i]) + std::abs(b[i]));
    }
  }

 private:
  const engine::Context& context_;
  const io::InputArray& a_;
  const io::InputArray& b_;
  DType output_;
  size_t item_bytes_;
  Split tasks_;
};

}  // namespace
}  // namespace gpubatch::add

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<add::Add>(
      {.name = "add",
       .purpose = "The sum of two vectors or matrices, element by element.",
       .inputs = {"A", "B"},
       .options = {engine::output_option("the sum")}},
      argc, argv);
}
