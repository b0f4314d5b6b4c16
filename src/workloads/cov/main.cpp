#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/encoding.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "cpu/blas.hpp"
#include "engine/model/runner.hpp"
#include "spectrum/missing.hpp"
#include "spectrum/outputs.hpp"
#include "workloads/cov/pca.hpp"
#include "workloads/cov/reference.hpp"

namespace gpubatch::cov {
namespace {

constexpr size_t band_rows = 256;
constexpr size_t most_columns_in_result = 10;

void require_enough_rows(const io::Source& input, size_t rows, std::string_view noun, size_t ddof) {
  if (rows > ddof) return;
  throw InputError(
      fmt::format("{} has {}, but --ddof {} needs more", input.name(), counted(rows, noun), ddof));
}

Problem problem_from(const io::Source& input, const Options& options) {
  const Problem problem{
      .dtype = input.dtype(),
      .columns = input.shape().columns(),
      .ddof = options.count("ddof"),
      .single_precision = options.choice("precision", {"double", "single"}) == "single",
      .omit_non_finite = options.choice("nan", {"error", "omit"}) == "omit",
      .correlation = options.has("correlation")};
  constexpr size_t most_columns = size_t{1} << 28;
  if (problem.columns > most_columns) {
    throw InputError(fmt::format("the matrix of {} needs {:.0f} bytes", input.description(),
                                 8 * std::pow(static_cast<double>(problem.columns), 2)));
  }
  return problem;
}

/// A merge costs as much as 300 rows, so a task wants thousands.
Split tasks_for(engine::Runner& runner) {
  const Array& input = runner.job.inputs[0];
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

/// Gives the one partial of all the rows.
const double* accumulate(engine::Runner& runner, Problem problem, size_t solver_bytes) {
  const io::Source& input = runner.job.inputs[0];
  const size_t columns = problem.columns;
  const Split tasks = tasks_for(runner);
  const auto steps_of = [&](size_t task) {
    constexpr size_t rows_for_full_speed_blas = 512;
    return runner.steps_of(tasks[task], columns * sizeof(double), rows_for_full_speed_blas);
  };
  problem.step_rows = steps_of(0)[0].count;
  problem.has_integer_cores =
      runner.job.placement.gpu && parse_real(runner.job.placement.gpu->compute_capability) >= 7.5;
  const engine::Pass pass{
      .tasks = tasks.parts(),
      .task =
          [&](size_t number) {
            return engine::task_from(steps_of(number), [&](Range rows) {
              return engine::Step{{engine::Slice::of_rows(rows, columns)}};
            });
          },
      .sources = {&input},
      .kernel = engine::kernels_for(problem),
      .reduction = {{.bytes = Partial<double>::bytes(columns),
                     .merge = std::bind_front(merge, columns),
                     .merges_on_gpu = true}},
      .cost = {.operations =
                   static_cast<double>(input.shape().elements()) * static_cast<double>(columns + 1),
               // With a few tiles each, threads end a step together.
               .lane_threads = ceil_div(triangle_size(ceil_div(columns, cpu::tile_edge)), 7),
               .finish_bytes = columns * (band_rows + 2) * sizeof(double) + solver_bytes},
      .explain_fault = [&](size_t index) { return spectrum::explain_missing(input, index); }};
  return runner.run(pass).partial_as<double>();
}

/// Each is null if nobody wants it.
struct Outputs {
  const io::OutputArray* matrix;
  const io::OutputArray* mean;
  const io::OutputArray* components;
};

Outputs reserve_outputs(engine::Runner& runner, size_t columns, size_t components) {
  const io::Source& input = runner.job.inputs[0];
  const Options& options = runner.job.options();
  const std::string name = options.has("correlation") ? "correlation" : "covariance";
  const io::Labels labels =
      spectrum::labels_by_column(input, name, input.names(), input.column_axes());
  return {runner.reserve({DType::float64, Shape({columns, columns}), "output", labels}),
          options.has("save-mean") ? runner.reserve(spectrum::mean_spec(input)) : nullptr,
          options.has("save-components")
              ? runner.reserve(spectrum::components_spec(input, components, "save-components"))
              : nullptr};
}

/// Squares of tiny deviations become 0, or lose their digits, and no flag is raised.
void check_underflow(const Matrix& matrix, const Problem& problem, engine::Runner& runner) {
  const double least = problem.single_precision ? 1e-36 : 1e-300;
  size_t count = 0;
  for (size_t i = 0; i < problem.columns; ++i) {
    const double variance = matrix.covariance(i, i);
    const double mean = std::abs(matrix.mean(i));
    if (variance < least && (variance > 0 || (mean > 0 && mean < 1e6 * std::sqrt(least)))) ++count;
  }
  if (count == 0) return;
  const std::string complaint = fmt::format(
      "{} ran out of range: the variance of {} is too small for it; {}",
      problem.single_precision ? "--precision single" : "float64", counted(count, "column"),
      problem.single_precision ? "give --precision double" : "scale the values");
  // Otherwise the covariances are still the nearest that float64 has.
  if (problem.single_precision || runner.job.options().has("correlation"))
    throw InputError(complaint);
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

Json report_components(const Components& pca, size_t count, double trace,
                       const io::OutputArray* output) {
  engine::write_all<double>(output, pca.vectors);

  Json ratios = Json::array();
  double explained = 0;
  for (const double eigenvalue : pca.eigenvalues) {
    if (ratios.size() < count) explained += eigenvalue / trace;
    ratios.push_back(json_number(eigenvalue / trace));
  }
  return {{"components", count},
          {"explained_variance", json_number(explained)},
          {"eigenvalues", pca.eigenvalues},
          {"explained_variance_ratio", ratios}};
}

void covariance(engine::Runner& runner) {
  const io::Source& input = runner.job.inputs[0];
  const Options& options = runner.job.options();
  const Problem problem = problem_from(input, options);
  const size_t columns = problem.columns;
  options.require_companion("save-components", "pca");
  const size_t components = options.has("pca") ? options.count("pca", 1, columns) : 0;
  require_enough_rows(input, input.shape().rows(), "row", problem.ddof);
  const Outputs outputs = reserve_outputs(runner, columns, components);
  std::optional<spectrum::Solver> solver;
  if (components > 0) solver.emplace(runner, columns);
  const double* partial = accumulate(runner, problem, solver ? solver->host_bytes(components) : 0);
  if (!runner.job.is_root()) return;

  const auto rows = static_cast<size_t>(Partial(partial, columns).rows());
  if (rows == 0) {
    throw InputError(
        fmt::format("{} has 0 finite rows; if some columns are missing in every row, {}",
                    input.name(), spectrum::advice_for_columns));
  }
  require_enough_rows(input, rows, "finite row", problem.ddof);
  const Matrix matrix(problem, partial);
  std::vector<double> mean(columns);
  long double trace = 0;
  for (size_t i = 0; i < columns; ++i) {
    if (!std::isfinite(matrix.covariance(i, i))) {
      throw InputError(fmt::format("the variance of column {} overflows {}", i,
                                   problem.single_precision ? "--precision single" : "float64"));
    }
    mean[i] = matrix.mean(i);
    trace += matrix(i, i);
  }
  check_underflow(matrix, problem, runner);
  if (outputs.matrix != nullptr) {
    ThreadPool threads(runner.job.placement.threads);
    write_matrix(matrix, *outputs.matrix, threads);
  }
  engine::write_all<double>(outputs.mean, mean);

  Json& result = runner.answer.result;
  result = {
      {"rows", rows}, {"columns", columns}, {"trace", json_number(static_cast<double>(trace))}};
  for (const std::string& name : input.names())
    result["names"].push_back(is_utf8(name) ? name : printable(name));
  for (size_t i = 0; columns <= most_columns_in_result && i < columns * columns; ++i)
    result["matrix"][i / columns].push_back(json_number(matrix(i / columns, i % columns)));
  if (problem.omit_non_finite) result["omitted_rows"] = input.shape().rows() - rows;
  if (solver) {
    const size_t vectors = outputs.components != nullptr ? components : 0;
    result.update(report_components(principal_components(*solver, matrix, columns, vectors),
                                    components, static_cast<double>(trace), outputs.components));
  }
  runner.answer.tolerance = problem.single_precision ? 1e-4 : tolerance_of(DType::float64);
  runner.reference([&](Comparison& comparison) { reference(problem, input, matrix, comparison); });
}

}  // namespace
}  // namespace gpubatch::cov

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "cov",
       .purpose = "The covariance or correlation matrix of the columns.",
       .version = 1,
       .inputs = {{"in", "one observation in each row; several files are joined by rows"}},
       .options = {engine::output_option("the matrix"),
                   {"ddof", "N", "divide by rows - N", "1"},
                   {"correlation", "", "give the correlation matrix instead"},
                   engine::output_option("the column means", "save-mean"),
                   {"pca", "K", "also find all eigenvalues, and the first K principal components"},
                   engine::output_option("those components, as columns,", "save-components"),
                   {"nan", "error|omit", "what to do with a row that holds NaN or infinity",
                    "error"},
                   {"precision", "double|single", "single is for cards that are slow at float64",
                    "double"}},
       .results = {{"rows", "that were used"},
                   {"columns", "of the input"},
                   {"trace", "of the matrix"},
                   {"names", "of the columns, if the input has them"},
                   {"matrix", "row by row, if it has up to 10 columns"},
                   {"omitted_rows", "with --nan omit"},
                   {"components", "with --pca: K"},
                   {"explained_variance", "the share of the trace that those have"},
                   {"eigenvalues", "all of them, largest first"},
                   {"explained_variance_ratio", "each one's share of the trace"}},
       .reads_once = true,
       .uses_blas = true,
       .function = cov::covariance},
      argc, argv);
}
