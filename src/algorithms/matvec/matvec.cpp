#include "algorithms/matvec/matvec.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace gpubatch::matvec {

void multiply(engine::Runner& runner, const matmul::Factors& factors, engine::Output& output) {
  using engine::Slice;
  const Array& a = factors.a;
  const Array& x = factors.b;
  const size_t rows = a.shape().rows();
  const size_t columns = a.shape().columns();
  require_fit(same_table(x.shape(), Shape({columns})), a, x,
              fmt::format("X must be a vector of {} values, one for each column of A", columns));

  const size_t element_bytes = size_of(a.dtype());
  const size_t row_bytes = std::max(columns * element_bytes, size_of(factors.dtype()));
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

  const Problem problem{a.dtype(), x.dtype(), columns, bands_of(0)[0].count, panels[0].count};
  matmul::run_product(
      runner, factors,
      {.tasks = tasks.parts(), .task = task_of, .kernel = engine::kernels_for(problem)}, output);
}

}  // namespace gpubatch::matvec
