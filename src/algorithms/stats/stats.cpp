#include "algorithms/stats/stats.hpp"

#include "engine/model/runner.hpp"

namespace gpubatch::stats {

const std::byte* summarise(engine::Runner& runner, const io::Source& x, Problem problem,
                           size_t finish_bytes) {
  constexpr size_t rows_worth_a_merge = 64;
  const size_t elements = x.shape().elements();
  const size_t rows = elements / problem.columns;
  const size_t row_bytes = problem.columns * size_of(problem.dtype);
  const Split tasks = runner.tasks_of(rows, runner.usual_task_items(rows, row_bytes));
  const size_t step_rows = runner.steps_of(tasks[0], row_bytes, rows_worth_a_merge)[0].count;
  problem.task_rows = tasks.part_size;
  const auto merge = [&](std::byte* left, const std::byte* right, ThreadPool&) {
    if (is_float(problem.dtype)) {
      engine::add_into<Summary<double>>(left, right, problem.columns);
    } else {
      engine::add_into<Summary<Int128>>(left, right, problem.columns);
    }
    const size_t offset = problem.summaries_bytes();
    engine::add_into<size_t>(left + offset, right + offset, problem.histogram.counters());
  };
  const engine::Pass pass{
      .tasks = tasks.parts(),
      .task = engine::row_tasks(tasks, step_rows, {problem.columns}),
      .sources = {&x},
      .kernel = engine::kernels_for(problem),
      .reduction = {{problem.partial_bytes(), merge}},
      .keeps_inputs = false,
      .cost = {.operations = static_cast<double>(elements), .finish_bytes = finish_bytes}};
  return runner.run(pass).partial;
}

}  // namespace gpubatch::stats
