#include <fmt/format.h>

#include <algorithm>

#include "engine/model/runner.hpp"
#include "workloads/matvec/matvec.hpp"

namespace gpubatch::matvec {
namespace {

void reference(const Array& matrix, const Array& vector, Comparison& comparison) {
  ArrayValues a(matrix);
  ArrayValues x(vector);
  const size_t columns = matrix.shape().columns();
  for (size_t row = 0; row < matrix.shape().rows(); ++row) {
    PlainSum sum = comparison.new_sum();
    for (size_t i = 0; i < columns; ++i) sum.add(a[row * columns + i], x[i]);
    comparison.expect_sum(row, sum);
  }
}

void multiply(engine::Runner& runner) {
  using engine::Slice;
  const Array& a = runner.job.inputs[0];
  const Array& x = runner.job.inputs[1];
  const size_t rows = a.shape().rows();
  const size_t columns = a.shape().columns();
  require_fit(same_table(x.shape(), Shape({columns})), a, x,
              fmt::format("X must be a vector of {} values, one for each column of A", columns));
  const DType dtype = result_type(a.dtype(), x.dtype());

  const size_t element_bytes = size_of(a.dtype());
  const size_t row_bytes = std::max(columns * element_bytes, size_of(dtype));
  const Range longest{0, runner.usual_task_items(columns, element_bytes)};
  const std::vector<size_t> size = runner.task_size(
      {runner.usual_task_items(rows, row_bytes), runner.steps_of(longest, element_bytes)[0].count});
  const Split tasks{{0, rows}, size[0]};
  const Split panels{{0, columns}, size[1]};
  const auto bands_of = [&](size_t task) {
    return panels.parts() > 1 ? Split{tasks[task], 1} : runner.steps_of(tasks[task], row_bytes);
  };
  const auto task_of = [&](size_t number) {
    engine::Task task{{}, {Slice::of_elements(tasks[number])}};
    const Split bands = bands_of(number);
    for (size_t band = 0; band < bands.parts(); ++band) {
      for (size_t panel = 0; panel < panels.parts(); ++panel) {
        task.steps.push_back({{Slice::of_tile(bands[band], panels[panel], columns),
                               Slice::of_elements(panels[panel])}});
      }
    }
    return task;
  };

  runner.run({.tasks = tasks.parts(),
              .task = task_of,
              .sources = {&runner.job.inputs[0], &runner.job.inputs[1]},
              .kernel = engine::kernels_for(
                  Problem{a.dtype(), x.dtype(), columns, bands_of(0)[0].count, panels[0].count}),
              .arrays = {{.dtype = dtype,
                          .shape = Shape({rows}),
                          .labels = io::grid_labels(runner.job.inputs[0].row_axes())}},
              .cost = {.operations = 2 * static_cast<double>(a.shape().elements())},
              .explain_fault = [](size_t row) {
                return fmt::format("row {} of the product overflows int64", row);
              }});
  runner.answer = {.result = {{"shape", Json::array({rows})}}, .tolerance = tolerance_of(dtype)};
  runner.reference([&](Comparison& comparison) { reference(a, x, comparison); });
}

}  // namespace
}  // namespace gpubatch::matvec

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "matvec",
       .purpose = "The product of a matrix and a vector: summed in float64, or exact for integers.",
       .version = 1,
       .inputs = {{"a", "a matrix"}, {"x", "a vector, with a value for each column of A"}},
       .options = {engine::output_option("the product")},
       .results = {{"shape", "the axes of the product"}},
       .meeting = engine::Workload::Meeting::in_a_product,
       .reads_once = true,
       .function = matvec::multiply},
      argc, argv);
}
