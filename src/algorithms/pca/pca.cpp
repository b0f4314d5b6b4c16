#include "algorithms/pca/pca.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "algorithms/pca/iteration.hpp"
#include "core/text.hpp"
#include "io/gaps.hpp"

namespace gpubatch::pca {
namespace {

void require_room_for(size_t k, const io::Source& input, size_t rows, size_t columns) {
  if (k <= std::min(rows, columns)) return;
  throw InputError(fmt::format("-k is {}, but {} has only {} and {} to use", k, input.name(),
                               counted(rows, "row"), counted(columns, "column")),
                   {.option = "k"});
}

SolverOptions solver_options(const io::Source& x, const Parameters& parameters) {
  const size_t k = parameters.k;
  const size_t rows = x.shape().rows();
  const size_t columns = x.shape().columns();
  if (rows < 2) throw InputError(x.description() + " has one row, and pca needs two");
  require_room_for(k, x, rows, columns);
  if (!(parameters.tolerance > 0))
    throw InputError("--tolerance must be above 0", {.option = "tolerance"});
  if (parameters.weights != nullptr) {
    require_fit(parameters.weights->shape().elements() == columns, x, *parameters.weights,
                "--weights needs one value for each column");
  }
  constexpr size_t largest_order = 8192;
  const Method usual = std::min(rows, columns) > largest_order ? Method::iteration
                       : columns <= rows                       ? Method::covariance
                                                               : Method::gram;
  return {parameters.method == Method::automatic ? usual : parameters.method, k,
          std::min(k + std::max<size_t>(8, k / 4), columns), parameters.tolerance,
          parameters.most_iterations};
}

/// On rank 0, sets the means and the scales that give YᵀY a trace of 1.
void choose_scaling(Passes& passes, const Parameters& parameters,
                    const std::function<Moments(size_t column)>& moments_of) {
  engine::Runner& runner = passes.runner;
  const io::Source& x = passes.input;
  auto& [summary, means, scales] = passes.scaling;
  summary = {.rows = static_cast<size_t>(moments_of(0).count)};
  means.resize(x.shape().columns());
  scales.resize(means.size());
  if (summary.rows < 2) {
    throw InputError(
        fmt::format("{} has {}, and pca needs two; if some columns are missing in every row, {}",
                    x.name(), counted(summary.rows, "finite row"), cov::advice_for_columns));
  }
  std::optional<ArrayValues> weights;
  if (parameters.weights != nullptr) weights.emplace(*parameters.weights);
  size_t constant = 0;
  for (size_t i = 0; i < means.size(); ++i) {
    const Moments column = moments_of(i);
    const bool is_dropped = column.gaps > 0;
    means[i] = is_dropped ? NAN : column.mean;
    if (is_dropped) continue;
    ++summary.columns;
    const double variance = std::max(column.squares, 0.0) / static_cast<double>(summary.rows - 1);
    if (!std::isfinite(variance))
      throw InputError(fmt::format("the variance of column {} overflows float64", i));
    double scale = weights ? static_cast<double>((*weights)[i]) : 1;
    if (!(scale >= 0 && std::isfinite(scale)))
      throw InputError(parameters.weights->locate(i) +
                       " is no weight: it is negative, NaN or infinite");
    constant += variance == 0 ? 1 : 0;
    if (parameters.correlation) scale = variance == 0 ? 0 : scale / std::sqrt(variance);
    scales[i] = scale;
    summary.variance += scale * variance * scale;
  }
  require_room_for(parameters.k, x, summary.rows, summary.columns);
  if (!std::isnormal(summary.variance)) {
    throw InputError(fmt::format(
        "the total variance of {} is {:g}, so it has no components that float64 can hold", x.name(),
        summary.variance));
  }
  if (parameters.correlation && constant > 0)
    runner.warn("--correlation ignores " + counted(constant, "column") +
                " whose variance is 0, or too small for float64");
  for (double& scale : scales) scale /= summary.unit();
}

void broadcast_scaling(Passes& passes) {
  passes.runner.broadcast(std::span(&passes.scaling.summary, 1));
  for (std::vector<double>* values : {&passes.scaling.means, &passes.scaling.scales}) {
    values->resize(passes.input.shape().columns());
    passes.runner.broadcast(std::span(*values));
  }
}

/// In one pass of cov's kernel, whose matrix gives the scaling and stands in for the data.
Eigenpairs from_covariance(Passes& passes, const Parameters& parameters, SolverOptions aim,
                           const Solver& solver) {
  engine::Runner& runner = passes.runner;
  Scaling& scaling = passes.scaling;
  Eigenpairs pairs;
  const auto solve = [&](const cov::Matrix& matrix) {
    const auto rows = static_cast<double>(matrix.rows());
    choose_scaling(passes, parameters, [&](size_t i) {
      return Moments{rows, matrix.mean(i), matrix.covariance(i, i) * (rows - 1)};
    });
    pairs = eigenpairs_of(
        [&](size_t i, size_t j) {
          return matrix.covariance(i, j) * scaling.scales[i] * (rows - 1) * scaling.scales[j];
        },
        scaling.means, aim, solver);
  };
  // It is a loop of one step, so that a checkpoint keeps these and not the large matrix.
  engine::iterate(
      runner,
      std::tie(scaling.summary, scaling.means, scaling.scales, pairs.values, pairs.vectors.rows,
               pairs.vectors.columns, pairs.vectors.values, pairs.residual, pairs.iterations),
      1, [&](size_t) {
        const std::optional<cov::Matrix> matrix =
            cov::accumulate(runner, passes.input,
                            {.missing = parameters.missing == Missing::omit ? cov::Missing::omit
                                                                            : cov::Missing::error,
                             .keeps_input = passes.keeps_input,
                             .finish_bytes = passes.finish_bytes});
        runner.from_root({}, [&] { solve(*matrix); });
        return false;
      });
  broadcast_scaling(passes);
  return pairs;
}

/// One pass finds the scaling, and the others are products with Y. Gives nothing if every column
/// would be dropped.
std::optional<Eigenpairs> from_products(Passes& passes, const Parameters& parameters,
                                        SolverOptions aim, const Solver& solver) {
  passes.require_fit(Product::image, aim.width);
  if (aim.method != Method::iteration)
    passes.require_fit(aim.method == Method::gram ? Product::gram : Product::covariance, 0);
  const Moments* moments = passes.moments();
  bool has_columns = false;
  passes.runner.from_root(std::as_writable_bytes(std::span(&has_columns, 1)), [&] {
    has_columns = std::ranges::count(std::span(moments, passes.input.shape().columns()), 0.0,
                                     &Moments::gaps) > 0;
    if (has_columns) choose_scaling(passes, parameters, [&](size_t i) { return moments[i]; });
  });
  if (!has_columns) return std::nullopt;
  broadcast_scaling(passes);
  aim.width = std::min(aim.width, passes.scaling.summary.columns);
  return find_eigenpairs(passes, aim, solver);
}

/// What Y is multiplied by to give the scores.
Matrix scoring_block(const Eigenpairs& pairs, const ColumnSummary& summary, bool whiten) {
  std::vector factors(pairs.values.size(), summary.unit());
  for (size_t j = 0; j < factors.size() && whiten; ++j) {
    // Or rounding errors would be blown up to a variance of 1.
    const bool is_null = pairs.values[j] < 1e-14 * pairs.values[0];
    factors[j] = is_null ? 0 : std::sqrt(static_cast<double>(summary.rows - 1) / pairs.values[j]);
  }
  Matrix block = pairs.vectors;
  block.scale_columns(factors);
  return block;
}

Result result_of(Passes& passes, const SolverOptions& aim, Eigenpairs pairs) {
  const auto faint = std::ranges::count_if(
      pairs.values, [&](double value) { return value < 1e-10 * pairs.values[0]; });
  if (faint > 0) {
    passes.runner.warn(
        fmt::format("the last {} below 1e-10 of the first, so rounding may be much of them; if the "
                    "columns differ in units, use --correlation",
                    faint == 1 ? "eigenvalue is" : fmt::format("{} eigenvalues are", faint)));
  }
  auto& [summary, means, scales] = passes.scaling;
  Result result{.method = aim.method,
                .rows = summary.rows,
                .columns = summary.columns,
                .eigenvalues = pairs.values,
                .ratios = pairs.values,
                .residual = pairs.residual,
                .iterations = pairs.iterations,
                .means = std::move(means),
                .scales = std::move(scales),
                .components = std::move(pairs.vectors.values)};
  for (double& value : result.eigenvalues) value *= summary.variance;
  for (size_t i = 0; i < result.means.size(); ++i) {
    if (std::isnan(result.means[i])) std::fill_n(&result.components[i * aim.k], aim.k, NAN);
  }
  if (!(pairs.residual <= aim.tolerance)) {
    result.complaint =
        fmt::format("the residual is {:.2g} after {}, above --tolerance {:g}", pairs.residual,
                    counted(pairs.iterations, "iteration"), aim.tolerance);
  }
  return result;
}

/// Analyses `used`, which is `x` or some of its rows. Returns false, with nothing written, if every
/// column would be dropped.
bool analyse(engine::Runner& runner, const io::Source& x, const io::Source& used,
             const Parameters& parameters, const Outputs& outputs, std::optional<Result>& result) {
  const engine::Job& job = runner.job;
  const SolverOptions aim = solver_options(used, parameters);
  const size_t rows = x.shape().rows();
  const size_t columns = x.shape().columns();
  const io::OutputArray* components = reserve_components(runner, x, aim.k, outputs.components);
  const io::OutputArray* mean = cov::reserve_mean(runner, x, outputs.mean);
  const auto reserve = [&](engine::Output* output, const Shape& shape) {
    return output != nullptr ? runner.reserve(output->open(runner, DType::float64, shape))
                             : nullptr;
  };
  const io::OutputArray* eigenvalues = reserve(outputs.eigenvalues, Shape({aim.k}));
  const io::OutputArray* projection = reserve(outputs.projection, Shape({columns, aim.k}));

  const bool iterates = aim.method == Method::iteration;
  const Solver solver(runner, iterates                     ? 1
                              : aim.method == Method::gram ? used.shape().rows()
                                                           : columns);
  Passes passes(runner, used, parameters.missing, aim.width);
  passes.finish_bytes =
      solver.host_bytes(8 * aim.width) + aim.host_bytes(columns, !job.settings.checkpoint.empty());
  // A large resident input could leave the solver no room.
  passes.keeps_input = iterates || x.bytes() < job.placement.gpu_bytes / 4;
  if (outputs.scores != nullptr) passes.require_fit(Product::scores, aim.k);

  // cov's kernel cannot drop columns, nor go on from a saved pass of moments. Of the two ways, only
  // that one begins with a pass, and so has a task size in a checkpoint.
  const bool suits_cov = aim.method == Method::covariance &&
                         parameters.missing != Missing::drop_columns &&
                         runner.task_size({0})[0] == 0;
  std::optional<Eigenpairs> found = suits_cov ? from_covariance(passes, parameters, aim, solver)
                                              : from_products(passes, parameters, aim, solver);
  if (!found) return false;
  Eigenpairs& pairs = *found;
  const auto make_block = [&] {
    return scoring_block(pairs, passes.scaling.summary, parameters.whiten);
  };
  if (outputs.scores != nullptr) {
    io::Labels labels = io::grid_labels(x.row_axes(), {component_axis(aim.k)});
    labels.name = "scores";
    Passes all_rows(runner, x, parameters.missing, aim.width);
    all_rows.scaling = passes.scaling;
    all_rows.finish_bytes = passes.finish_bytes;
    all_rows.keeps_input = passes.keeps_input;
    all_rows.write_scores(
        shared(runner, make_block, columns, aim.k),
        outputs.scores->open(runner, DType::float64, Shape({rows, aim.k}), labels));
  }
  runner.from_root({}, [&] {
    if (projection != nullptr) {
      Matrix block = make_block();
      for (size_t i = 0; i < block.values.size(); ++i)
        block.values[i] *= passes.scaling.scales[i / aim.k];
      projection->write<double>(0, block.values);
    }
    result = result_of(passes, aim, std::move(pairs));
    engine::write_all<double>(eigenvalues, result->eigenvalues);
    engine::write_all<double>(components, result->components);
    engine::write_all<double>(mean, result->means);
  });
  return true;
}

}  // namespace

io::Axis component_axis(size_t count) {
  io::Axis axis{count, "component"};
  for (size_t i = 0; i < count; ++i) axis.texts.push_back(fmt::format("pc{}", i + 1));
  return axis;
}

const io::OutputArray* reserve_components(engine::Runner& runner, const io::Source& x, size_t k,
                                          engine::Output* output) {
  if (output == nullptr) return nullptr;
  const io::Axis axis = component_axis(k);
  return runner.reserve(output->open(runner, DType::float64, Shape({x.shape().columns(), k}),
                                     cov::labels_by_column(x, "components", axis.texts, {axis})));
}

std::optional<Result> pca(engine::Runner& runner, const io::Source& x, const Parameters& parameters,
                          const Outputs& outputs) {
  std::optional<Result> result;
  if (analyse(runner, x, x, parameters, outputs, result)) return result;
  // One time step without data puts a gap in every column.
  std::vector<std::uint8_t> rows(x.shape().rows());
  runner.from_root(std::as_writable_bytes(std::span(rows)), [&] {
    ThreadPool threads = runner.threads_between_passes();
    io::find_rows_with_values(x, threads, rows);
  });
  const auto kept = static_cast<size_t>(std::ranges::count(rows, 1));
  if (kept > 0 && kept < rows.size() &&
      analyse(runner, x, *io::kept_part(x, rows, {}), parameters, outputs, result))
    return result;
  throw InputError(x.name() +
                   " has NaN or infinity in every column; --nan omit drops rows instead");
}

std::vector<double> whole_spectrum(const Solver& solver, const cov::Matrix& matrix,
                                   const io::OutputArray* components) {
  for (size_t i = 0; i < solver.order(); ++i) {
    if (std::isnan(matrix(i, i)))
      throw InputError(
          fmt::format("column {} is constant, so --pca has no correlation to work on", i));
  }
  cpu::EigenSystem system = solver.solve(Solver::rows_of(matrix),
                                         components != nullptr ? components->shape().columns() : 0);
  Matrix vectors = Matrix::of_vectors(system.vectors, solver.order());
  vectors.orient_columns();
  engine::write_all<double>(components, vectors.values);
  for (double& value : system.values)
    value = std::max(value, 0.0);  // They are below 0 only by rounding.
  return std::move(system.values);
}

}  // namespace gpubatch::pca
