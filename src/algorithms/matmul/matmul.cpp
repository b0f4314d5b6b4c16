#include "algorithms/matmul/matmul.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "algorithms/matmul/kernel.hpp"

namespace gpubatch::matmul {
namespace {

using engine::Slice;

/// The elements in a tile. It may not follow --memory, which changes no result. So it follows the
/// matrices: a small part of them, until a tile is large enough for a GPU's full speed.
size_t tile_area(size_t m, size_t k, size_t n, bool exact) {
  const size_t largest = std::max({m * k, k * n, m * n});
  size_t area = std::max(largest / 64, 16 * kib);
  if (largest >= 64 * mib) area = m * n >= 64 * mib && k >= 4096 ? 16 * mib : 4 * mib;
  return exact ? area / 8 : area;  // exact sums take eight times the memory
}

/// Rows, columns and depth: square tiles, stretched along the axes that are long where others are
/// short.
std::vector<size_t> usual_tile(size_t m, size_t k, size_t n, size_t area) {
  const size_t edge = std::bit_floor(static_cast<size_t>(std::sqrt(static_cast<double>(area))));
  const auto stretched = [&](size_t length, size_t across) {
    return std::min(length, std::bit_floor(area / across));
  };
  const size_t rows = stretched(m, std::max(std::min(n, edge), std::min(k, edge)));
  const size_t columns = stretched(n, std::max(rows, std::min(k, edge)));
  return {rows, columns, stretched(k, std::max(rows, columns))};
}

Problem problem_from(const Factors& factors, engine::Runner& runner) {
  const auto& [a, b, mean, in_float64, gives_vector, m, k, n] = factors;
  Problem problem{a.dtype(), b.dtype(), factors.dtype(), mean != nullptr};
  require_fit(b.shape().rows() == k, a, b, "B needs one row for each column of A");
  if (mean != nullptr) {
    require_fit(same_table(mean->shape(), Shape({k})), a, *mean,
                fmt::format("--center needs {} values, one for each column of A", k));
    if (!is_float(mean->dtype())) {
      throw InputError("--center needs floats, not " + mean->description(), {.option = "center"});
    }
  }
  const std::optional<size_t> chunk_bytes = runner.job.settings.chunk_bytes;
  const size_t pair_bytes = size_of(a.dtype()) + size_of(b.dtype());
  const size_t area = chunk_bytes ? std::clamp<size_t>(*chunk_bytes / pair_bytes, 1, gib)
                                  : tile_area(m, k, n, !is_float(problem.output));
  std::vector<size_t> tile = usual_tile(m, k, n, area);
  if (!is_float(problem.output) && runner.wants_short_tasks() &&
      !runner.job.settings.checkpoint.empty()) {
    // Past float64's exact range, a core takes nanoseconds for each product.
    const size_t most_products = pair_bytes > 4 ? 64 * mib : 4 * gib;
    while (tile[0] * tile[1] > std::max<size_t>(most_products / k, 1)) {
      size_t& longer = tile[tile[0] >= tile[1] ? 0 : 1];
      longer = ceil_div(longer, 2);
    }
  }
  tile = runner.task_size(tile);
  problem.rows = tile[0];
  problem.columns = tile[1];
  problem.depth = tile[2];
  return problem;
}

}  // namespace

void multiply(engine::Runner& runner, const Factors& factors, engine::Output& output) {
  const size_t k = factors.k;
  const size_t n = factors.n;
  const Problem problem = problem_from(factors, runner);
  if (runner.job.settings.block_size && runner.job.backend == engine::Backend::gpu &&
      !problem.converts_a() && !problem.converts_b() && !problem.converts_output()) {
    runner.warn("--block-size has no effect on cuBLAS's kernels");
  }

  const Split bands{{0, factors.m}, problem.rows};
  const Split panels{{0, n}, problem.columns};
  const auto task = [&](size_t number) {
    const Range band = bands[number / panels.parts()];
    const Range panel = panels[number % panels.parts()];
    const auto step_of = [&](Range depth) {
      engine::Step step{{Slice::of_tile(band, depth, k), Slice::of_tile(depth, panel, n)}};
      if (problem.centred) step.inputs.push_back(Slice::of_elements(depth));
      return step;
    };
    return engine::task_from({{0, k}, problem.depth}, step_of, {Slice::of_tile(band, panel, n)});
  };
  run_product(runner, factors,
              {.tasks = bands.parts() * panels.parts(),
               .task = task,
               .kernel = engine::kernels_for(problem)},
              output);
}

void multiply_transposed(engine::Runner& runner, const io::Source& a, const io::Source& b,
                         engine::Output& output) {
  const size_t rows = a.shape().rows();
  const size_t m = a.shape().columns();
  const size_t n = b.shape().columns();
  const bool is_gram = &a == &b;
  const io::OutputArray* product =
      runner.reserve(output.open(runner, DType::float64, Shape({m, n})));
  // Each task's partial is merged, so a task wants more values than that has.
  const size_t row_bytes = (is_gram ? m : m + n) * sizeof(double);
  const size_t least_rows =
      runner.job.settings.chunk_bytes ? 1 : std::min(rows, 2 * std::min(m, n));
  const Split tasks =
      runner.tasks_of(rows, std::max(runner.usual_task_items(rows, row_bytes), least_rows));
  const size_t step_rows = runner.steps_of(tasks[0], row_bytes, 256)[0].count;
  engine::Pass pass{
      .tasks = tasks.parts(),
      .task = engine::row_tasks(tasks, step_rows, is_gram ? std::vector{m} : std::vector{m, n}),
      .sources = {&a},
      .kernel = engine::kernels_for(Transposed{step_rows, m, n, is_gram}),
      .reduction = engine::sums_of<double>(m * n),
      .cost = {
          .operations = (is_gram ? 1 : 2) * static_cast<double>(rows * m) * static_cast<double>(n),
          .finish_bytes = n * sizeof(double)}};
  if (!is_gram) pass.sources.push_back(&b);
  pass.reduction->merges_on_gpu = true;
  const auto* sums = runner.run(pass).partial_as<double>();
  runner.from_root({}, [&] {
    if (product == nullptr) return;
    std::vector<double> row(n);
    for (size_t i = 0; i < m; ++i) {
      for (size_t j = 0; j < n; ++j) row[j] = sums[is_gram && j > i ? j * n + i : i * n + j];
      product->write<double>(i * n, row);
    }
  });
}

}  // namespace gpubatch::matmul
