#include <fmt/format.h>

#include <algorithm>

#include "engine/workload.hpp"
#include "workloads/matvec/matvec.hpp"

namespace gpubatch::matvec {
namespace {

class Matvec final : public engine::WorkloadOf<Problem> {
 public:
  explicit Matvec(const engine::Context& context)
      : context_(context),
        a_(context.inputs[0]),
        x_(context.inputs[1]),
        output_(result_type(a_.dtype(), x_.dtype())),
        columns_(a_.shape().columns()),
        row_bytes_(std::max(columns_ * size_of(a_.dtype()), size_of(output_))),
        tasks_(context.tasks_of(a_.shape().rows(), row_bytes_)) {
    engine::require_fit(
        same_table(x_.shape(), Shape({columns_})), a_, x_,
        fmt::format("X must be a vector of {} values, one for each column of A", columns_));
    const size_t element_bytes = size_of(a_.dtype());
    const size_t longest =
        context.steps_of(context.tasks_of(columns_, element_bytes)[0], element_bytes)[0].count;
    panels_ = {{0, columns_}, longest};
    problem_ = {a_.dtype(), x_.dtype(), columns_, bands_of(0)[0].count, panels_[0].count};
  }

  [[nodiscard]] engine::Plan plan() const override {
    return {.tasks = tasks_.parts(),
            .operations = 2 * static_cast<double>(a_.shape().elements()),
            .yield = engine::Yield::slice,
            .outputs = {{output_, Shape({a_.shape().rows()})}},
            .tolerance = engine::tolerance_of(output_)};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    engine::Task task{.steps = {}, .output = engine::Slice::of_elements(tasks_[number])};
    const Split bands = bands_of(number);
    for (size_t band = 0; band < bands.parts(); ++band) {
      for (size_t panel = 0; panel < panels_.parts(); ++panel) {
        task.steps.push_back({engine::Slice::of_tile(bands[band], panels_[panel], columns_),
                              engine::Slice::of_elements(panels_[panel])});
      }
    }
    return task;
  }

  [[nodiscard]] std::string explain_fault(size_t index) const override {
    return fmt::format("row {} of the product overflows int64", index);
  }

  void reference(const engine::Results& /*results*/,
                 engine::Comparison& comparison) const override {
    io::ArrayValues a(a_);
    io::ArrayValues x(x_);
    for (size_t row = 0; row < a_.shape().rows(); ++row) {
      engine::PlainSum sum = comparison.new_sum();
      for (size_t i = 0; i < columns_; ++i) sum.add(a[row * columns_ + i], x[i]);
      comparison.expect_sum(row, sum);
    }
  }

 private:
  [[nodiscard]] Split bands_of(size_t task) const {
    return panels_.parts() > 1 ? Split{tasks_[task], 1}
                               : context_.steps_of(tasks_[task], row_bytes_);
  }

  const engine::Context& context_;
  const io::InputArray& a_;
  const io::InputArray& x_;
  DType output_;
  size_t columns_;
  size_t row_bytes_;
  Split tasks_;
  Split panels_;  ///< of the columns
};

}  // namespace
}  // namespace gpubatch::matvec

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<matvec::Matvec>(
      {.name = "matvec",
       .purpose = "The product of a matrix and a vector: summed in float64, or exact for integers.",
       .inputs = {"A", "X"},
       .options = {engine::output_option("the product")}},
      argc, argv);
}
