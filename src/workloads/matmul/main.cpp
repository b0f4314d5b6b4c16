#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "engine/model/runner.hpp"
#include "workloads/matmul/matmul.hpp"

namespace gpubatch::matmul {
namespace {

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

/// (A − mean)·B, of m × k and k × n.
struct Factors {
  const Array& a;
  const Array& b;
  const Array* mean;
  size_t m = a.shape().rows();
  size_t k = a.shape().columns();
  size_t n = b.shape().columns();
};

Problem problem_from(const Factors& factors, engine::Runner& runner) {
  const auto& [a, b, mean, m, k, n] = factors;
  Problem problem{a.dtype(), b.dtype(), result_type(a.dtype(), b.dtype()), mean != nullptr};
  require_fit(b.shape().rows() == k, a, b, "B needs one row for each column of A");
  if (mean != nullptr) {
    require_fit(same_table(mean->shape(), Shape({k})), a, *mean,
                fmt::format("--center needs {} values, one for each column of A", k));
    if (!is_float(mean->dtype())) {
      throw InputError("--center needs floats, not " + mean->description(), {.option = "center"});
    }
    problem.output = result_type(result_type(a.dtype(), mean->dtype()), b.dtype());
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

void reference(const Factors& factors, Comparison& comparison) {
  ArrayValues a(factors.a);
  ArrayValues b(factors.b);
  ArrayValues mean(factors.mean != nullptr ? *factors.mean : factors.a);
  const size_t n = factors.n;
  for (size_t i = 0; i < factors.m; ++i) {
    std::vector row(n, comparison.new_sum());
    for (size_t k = 0; k < factors.k; ++k) {
      const long double factor = a[i * factors.k + k] - (factors.mean != nullptr ? mean[k] : 0);
      for (size_t j = 0; j < n; ++j) row[j].add(factor, b[k * n + j]);
    }
    for (size_t j = 0; j < n; ++j) comparison.expect_sum(i * n + j, row[j]);
  }
}

void multiply(engine::Runner& runner) {
  using engine::Slice;
  const engine::Job& job = runner.job;
  const Factors factors{job.inputs[0], job.inputs[1],
                        job.inputs.size() > 2 ? &job.inputs[2] : nullptr};
  const size_t m = factors.m;
  const size_t k = factors.k;
  const size_t n = factors.n;
  const Problem problem = problem_from(factors, runner);
  const Shape shape = factors.b.shape().axes().size() > 1 ? Shape({m, n}) : Shape({m});
  if (job.settings.block_size && job.backend == engine::Backend::gpu && !problem.converts_a() &&
      !problem.converts_b() && !problem.converts_output()) {
    runner.warn("--block-size has no effect on cuBLAS's kernels");
  }

  const Split bands{{0, m}, problem.rows};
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
  std::vector<const io::Source*> sources{&job.inputs[0], &job.inputs[1]};
  if (problem.centred) sources.push_back(&job.inputs[2]);
  runner.run({.tasks = bands.parts() * panels.parts(),
              .task = task,
              .sources = sources,
              .kernel = engine::kernels_for(problem),
              .arrays = {{.dtype = problem.output,
                          .shape = shape,
                          .labels = io::grid_labels(job.inputs[0].row_axes(),
                                                    job.inputs[1].column_axes())}},
              .cost = {.operations = 2 * static_cast<double>(m * k) * static_cast<double>(n)},
              .explain_fault = [&](size_t index) {
                return fmt::format("row {}, column {} of the product overflows int64", index / n,
                                   index % n);
              }});
  runner.answer = {.result = {{"shape", shape.axes()}}, .tolerance = tolerance_of(problem.output)};
  runner.reference([&](Comparison& comparison) { reference(factors, comparison); });
}

}  // namespace
}  // namespace gpubatch::matmul

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "matmul",
       .purpose = "The product of two matrices of any size. Integers are exact.",
       .version = 1,
       .inputs = {{"a", "a matrix"},
                  {"b", "a matrix or a vector, with a row for each column of A"},
                  {"center", "a vector to subtract from each row of A", true}},
       .options = {engine::output_option("the product"),
                   engine::input_option("center", "MEAN",
                                        "subtract this vector from each row of A first")},
       .results = {{"shape", "the axes of the product"}},
       .meeting = engine::Workload::Meeting::in_a_product,
       .reads_once = true,
       .uses_blas = true,
       .function = matmul::multiply},
      argc, argv);
}
