#include "algorithms/cov/cov.hpp"

#include <fmt/format.h>

#include "algorithms/cov/kernel.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "cpu/blas.hpp"

namespace gpubatch::cov {
namespace {

constexpr size_t band_rows = 256;

void require_enough_rows(const io::Source& input, size_t rows, std::string_view noun, size_t ddof) {
  if (rows > ddof) return;
  throw InputError(
      fmt::format("{} has {}, but --ddof {} needs more", input.name(), counted(rows, noun), ddof));
}

void require_countable_matrix(const io::Source& x) {
  const size_t columns = x.shape().columns();
  constexpr size_t most_columns = size_t{1} << 28;
  if (columns > most_columns) {
    throw InputError(fmt::format("the matrix of {} needs {:.0f} bytes", x.description(),
                                 8 * std::pow(static_cast<double>(columns), 2)));
  }
}

/// A merge costs as much as 300 rows, so a task wants thousands.
Split tasks_for(engine::Runner& runner, const Array& input) {
  const size_t rows = input.shape().rows();
  const size_t columns = input.shape().columns();
  const size_t chunk = runner.usual_task_items(rows, columns * size_of(input.dtype()));
  if (runner.job.settings.chunk_bytes) return runner.tasks_of(rows, chunk);
  const size_t usual = std::min(rows, std::max<size_t>(8192, 8 * mib / columns));
  // Bytes are multiplied so quickly that small tasks would hold up their reading.
  const bool grows = is_wide_bytes(input.dtype(), columns) && rows >= 16 * chunk;
  return runner.tasks_of(rows, grows ? std::clamp(chunk, usual, most_byte_rows) : usual);
}

void merge(size_t columns, std::byte* left_bytes, const std::byte* right_bytes,
           ThreadPool& threads) {
  const Partial<double> left(reinterpret_cast<double*>(left_bytes), columns);
  const Partial<const double> right(reinterpret_cast<const double*>(right_bytes), columns);
  std::vector<ColumnMerge> merges(columns);
  for (size_t i = 0; i < columns; ++i) merges[i] = plan_merge(left, right, i);
  const Split blocks{{0, columns}, 64};
  threads.for_each(blocks.parts(), [&](size_t block, size_t) {
    for (size_t i = blocks[block].first; i < blocks[block].end(); ++i) {
      const ColumnMerge row = merges[i];
      for (size_t j = 0; j <= i; ++j) {
        left.products(i, j) =
            merge_products(left.products(i, j), right.products(i, j), row, merges[j]);
      }
      merge_column(left, i, row);
    }
  });
}

/// Squares of tiny deviations become 0, or lose their digits, and no flag is raised.
void check_range(const Matrix& matrix, size_t columns, const Parameters& parameters,
                 engine::Runner& runner) {
  const double least = parameters.single_precision ? 1e-36 : 1e-300;
  size_t count = 0;
  for (size_t i = 0; i < columns; ++i) {
    const double variance = matrix.covariance(i, i);
    const double mean = std::abs(matrix.mean(i));
    if (!std::isfinite(variance) &&
        (parameters.missing != Missing::propagate || std::isfinite(mean))) {
      throw InputError(fmt::format("the variance of column {} overflows {}", i,
                                   parameters.single_precision ? "--precision single" : "float64"));
    }
    if (variance < least && (variance > 0 || (mean > 0 && mean < 1e6 * std::sqrt(least)))) ++count;
  }
  if (count == 0) return;
  const std::string complaint = fmt::format(
      "{} ran out of range: the variance of {} is too small for it; {}",
      parameters.single_precision ? "--precision single" : "float64", counted(count, "column"),
      parameters.single_precision ? "give --precision double" : "scale the values");
  // Otherwise the covariances are still the nearest that float64 has.
  if (parameters.single_precision || parameters.correlation) throw InputError(complaint);
  runner.warn(complaint);
}

void write_matrix(const Matrix& matrix, const io::OutputArray& output, ThreadPool& threads) {
  const size_t columns = output.shape().columns();
  const Split bands{{0, columns}, band_rows};
  const Split blocks{{0, columns}, 64};
  std::vector<double> values;
  for (size_t number = 0; number < bands.parts(); ++number) {
    const Range band = bands[number];
    values.resize(band.count * columns);
    threads.for_each(blocks.parts(), [&](size_t block, size_t) {
      const Range across = blocks[block];
      for (size_t i = 0; i < band.count; ++i) {
        for (size_t j = across.first; j < across.end(); ++j) {
          values[i * columns + j] = matrix(band.first + i, j);
        }
      }
    });
    output.write<double>(band.first * columns, values);
  }
}

}  // namespace

std::optional<Matrix> accumulate(engine::Runner& runner, const io::Source& x,
                                 const Parameters& parameters) {
  const size_t columns = x.shape().columns();
  require_countable_matrix(x);
  const Split tasks = tasks_for(runner, x);
  constexpr size_t rows_for_full_speed_blas = 512;
  const size_t step_rows =
      runner.steps_of(tasks[0], columns * sizeof(double), rows_for_full_speed_blas)[0].count;
  const auto& gpu = runner.job.placement.gpu;
  const Problem problem{.dtype = x.dtype(),
                        .columns = columns,
                        .step_rows = step_rows,
                        .single_precision = parameters.single_precision,
                        .omit_non_finite = parameters.missing == Missing::omit,
                        .checks_values = parameters.missing != Missing::propagate,
                        .has_integer_cores = gpu && parse_real(gpu->compute_capability) >= 7.5};
  const engine::Pass pass{
      .tasks = tasks.parts(),
      .task = engine::row_tasks(tasks, step_rows, {columns}),
      .sources = {&x},
      .kernel = engine::kernels_for(problem),
      .reduction = {{.bytes = Partial<double>::bytes(columns),
                     .merge = std::bind_front(merge, columns),
                     .merges_on_gpu = true}},
      .keeps_inputs = parameters.keeps_input,
      .cost = {.operations =
                   static_cast<double>(x.shape().elements()) * static_cast<double>(columns + 1),
               // With a few tiles each, threads end a step together.
               .lane_threads = ceil_div(triangle_size(ceil_div(columns, cpu::tile_edge)), 7),
               .finish_bytes = columns * ((band_rows + 2) * sizeof(double) + sizeof(ColumnMerge)) +
                               parameters.finish_bytes},
      .explain_fault = [&](size_t index) { return explain_missing(x, index); }};
  const auto* partial = runner.run(pass).partial_as<double>();
  if (!runner.job.is_root()) return std::nullopt;
  return Matrix(parameters, columns, partial);
}

std::optional<Matrix> covariance(engine::Runner& runner, const io::Source& x,
                                 const Parameters& parameters, const Outputs& outputs) {
  const size_t columns = x.shape().columns();
  require_countable_matrix(x);
  require_enough_rows(x, x.shape().rows(), "row", parameters.ddof);
  const io::OutputArray* matrix_output = nullptr;
  if (outputs.matrix != nullptr) {
    matrix_output = runner.reserve(outputs.matrix->open(
        runner, DType::float64, Shape({columns, columns}),
        labels_by_column(x, parameters.correlation ? "correlation" : "covariance", x.names(),
                         x.column_axes())));
  }
  const io::OutputArray* mean_output = reserve_mean(runner, x, outputs.mean);
  std::optional<Matrix> matrix = accumulate(runner, x, parameters);
  runner.from_root({}, [&] {
    if (matrix->rows() == 0) {
      throw InputError(
          fmt::format("{} has 0 finite rows; if some columns are missing in every row, {}",
                      x.name(), advice_for_columns));
    }
    require_enough_rows(x, matrix->rows(), "finite row", parameters.ddof);
    check_range(*matrix, columns, parameters, runner);
    if (matrix_output != nullptr) {
      ThreadPool threads(runner.job.placement.threads);
      write_matrix(*matrix, *matrix_output, threads);
    }
    std::vector<double> mean(columns);
    for (size_t i = 0; i < columns; ++i) mean[i] = matrix->mean(i);
    engine::write_all<double>(mean_output, mean);
  });
  return matrix;
}

}  // namespace gpubatch::cov
