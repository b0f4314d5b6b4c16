#include "algorithms/pca/passes.hpp"

#include <algorithm>

namespace gpubatch::pca {

/// Tasks take whole rows, but for the Gram matrix whole columns. Call either lines.
engine::Pass Passes::pass_for(Problem problem, bool is_next) {
  const size_t rows = input.shape().rows();
  const size_t columns = input.shape().columns();
  const bool by_columns = problem.product == Product::gram;
  const bool is_square = by_columns || problem.product == Product::covariance;
  const size_t lines = by_columns ? columns : rows;
  const size_t length = by_columns ? rows : columns;

  // Each step and each task goes over the partial once, so they want more lines than it has. Short
  // pieces of rows are also slow to read.
  size_t step =
      runner.usual_task_items(lines, length * std::max(size_of(input.dtype()), sizeof(float)));
  size_t task = step;
  if (!runner.job.settings.chunk_bytes) {
    step = by_columns ? 4 * step : std::max<size_t>(step, 32);
    task = round_up(is_square ? 2 * length : 16 * width_, step);
  }
  task = std::min(task, lines);
  const Split tasks = is_next ? runner.tasks_of(lines, task) : Split{{0, lines}, task};
  step = std::min(
      step, runner.steps_of(tasks[0], length * sizeof(double), is_square ? 512 : 128).part_size);

  const auto slice_of = [=](Range part) {
    return by_columns ? engine::Slice::of_tile({0, rows}, part, columns)
                      : engine::Slice::of_rows(part, columns);
  };
  const engine::Slice largest = slice_of(Split{tasks[0], step}[0]);
  problem.missing = missing;
  problem.means = scaling.means;
  problem.scales = scaling.scales;
  problem.step_rows = largest.rows;
  problem.step_columns = largest.columns;
  const size_t tiles = ceil_div(length, cpu::tile_edge);
  engine::Pass pass{
      .tasks = tasks.parts(),
      .task =
          [=, width = problem.width](size_t number) {
            return engine::task_from({tasks[number], step},
                                     [&](Range part) { return engine::Step{{slice_of(part)}}; },
                                     {engine::Slice::of_rows(tasks[number], width)});
          },
      .sources = {&input},
      .kernel = engine::kernels_for(problem),
      .keeps_inputs = keeps_input && !by_columns,
      .cost = {.operations = static_cast<double>(input.shape().elements()) *
                             static_cast<double>(is_square ? length : 1 + 2 * problem.width),
               .lane_threads = is_square ? ceil_div(tiles * tiles, 14) : 1,
               .lane_host_bytes = largest.columns * sizeof(double),
               .finish_bytes = finish_bytes},
      .explain_fault = [this](size_t element) { return cov::explain_missing(input, element); },
      .kernel_name = std::to_string(static_cast<int>(problem.product))};
  if (problem.product == Product::scores) return pass;
  pass.reduction = problem.product == Product::moments
                       ? engine::sums_of<Moments>(columns)
                       : engine::sums_of<double>(problem.partial_size());
  pass.reduction->merges_on_gpu = true;
  return pass;
}

void Passes::require_fit(Product kind, size_t width) {
  engine::Pass pass = pass_for({.product = kind, .width = width}, false);
  if (kind == Product::scores)
    pass.arrays = {{DType::float64, Shape({input.shape().rows(), width})}};
  runner.require_fit(pass);
}

const Moments* Passes::moments() {
  engine::Pass pass = pass_for({});
  pass.title = "means";
  return runner.run(pass).partial_as<Moments>();
}

const double* Passes::product(Product kind, const Matrix& block, std::string title) {
  engine::Pass pass = pass_for({.product = kind, .block = block.values, .width = block.columns});
  pass.title = std::move(title);
  return runner.run(pass).partial_as<double>();
}

void Passes::write_scores(const Matrix& block, engine::OutputSpec output) {
  engine::Pass pass =
      pass_for({.product = Product::scores, .block = block.values, .width = block.columns});
  pass.title = "scores";
  pass.arrays = {std::move(output)};
  runner.run(pass);
}

}  // namespace gpubatch::pca
