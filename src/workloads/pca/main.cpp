#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "spectrum/outputs.hpp"
#include "workloads/pca/columns.hpp"
#include "workloads/pca/reference.hpp"

namespace gpubatch::pca {
namespace {

const std::vector<std::string> method_names{"covariance", "gram", "iteration", "auto"};

Method method_from(const Options& options, const Shape& shape) {
  constexpr size_t largest_order = 8192;
  const std::string name = options.choice("method", method_names);
  if (name != "auto")
    return static_cast<Method>(std::ranges::find(method_names, name) - method_names.begin());
  if (std::min(shape.rows(), shape.columns()) > largest_order) return Method::iteration;
  return shape.columns() <= shape.rows() ? Method::covariance : Method::gram;
}

Missing missing_from(const Options& options) {
  const std::string name = options.choice("nan", {"error", "omit", "drop-columns"});
  if (name == "error") return Missing::error;
  return name == "omit" ? Missing::omit : Missing::drop_columns;
}

void require_room_for(size_t k, const io::Source& input, size_t rows, size_t columns) {
  if (k <= std::min(rows, columns)) return;
  throw InputError(fmt::format("-k is {}, but {} has only {} and {} to use", k, input.name(),
                               counted(rows, "row"), counted(columns, "column")),
                   {.option = "k"});
}

SolverOptions aim_from(const Options& options, const io::Source& input) {
  const Shape& shape = input.shape();
  if (shape.rows() < 2) throw InputError(input.description() + " has one row, and pca needs two");
  const size_t k = options.count("k", 1);
  require_room_for(k, input, shape.rows(), shape.columns());
  const double tolerance = options.parsed("tolerance", parse_real);
  if (tolerance <= 0) throw InputError("--tolerance must be above 0", {.option = "tolerance"});
  return {method_from(options, shape), k, std::min(k + std::max<size_t>(8, k / 4), shape.columns()),
          tolerance, options.count("iterations", 1, gib)};
}

engine::OutputSpec scores_spec(const io::Source& input, size_t k) {
  const io::Axis components = spectrum::component_axis(k);
  io::Labels labels = io::grid_labels(input.row_axes(), {components});
  labels.name = "scores";
  return {DType::float64, Shape({input.shape().rows(), k}), "save-scores", labels};
}

void write_scores(Passes& passes, const Eigenpairs& pairs, const ColumnSummary& census, size_t k) {
  Matrix block = Matrix::zeros(passes.means.size(), k);
  passes.runner.from_root(std::as_writable_bytes(std::span(block.values)), [&] {
    std::vector factors(k, census.unit());
    for (size_t j = 0; j < k && passes.runner.job.options().has("whiten"); ++j) {
      // Or rounding errors would be blown up to a variance of 1.
      const bool is_null = pairs.values[j] < 1e-14 * pairs.values[0];
      factors[j] = is_null ? 0 : std::sqrt(static_cast<double>(census.rows - 1) / pairs.values[j]);
    }
    std::ranges::copy(pairs.vectors.values, block.values.begin());
    block.scale_columns(factors);
  });
  passes.write_scores(block, scores_spec(passes.input, k));
}

void write_components(const io::OutputArray* output, Matrix vectors,
                      const std::vector<double>& means) {
  for (size_t i = 0; i < means.size(); ++i) {
    if (std::isnan(means[i])) std::fill_n(&vectors(i, 0), vectors.columns, NAN);
  }
  engine::write_all<double>(output, vectors.values);
}

void report(engine::Runner& runner, const SolverOptions& aim, const ColumnSummary& census,
            const Eigenpairs& pairs) {
  std::vector<double> eigenvalues = pairs.values;
  for (double& value : eigenvalues) value *= census.variance;
  const bool converged = pairs.residual <= aim.tolerance;
  runner.answer.result = {{"rows", census.rows},
                          {"columns", census.columns},
                          {"method", method_names[static_cast<size_t>(aim.method)]},
                          {"eigenvalues", eigenvalues},
                          {"explained_variance_ratio", pairs.values},
                          {"residual", pairs.residual},
                          {"iterations", pairs.iterations},
                          {"converged", converged}};
  runner.answer.tolerance = std::max(2 * aim.tolerance, 1e-9);
  const auto faint = std::ranges::count_if(
      pairs.values, [&](double value) { return value < 1e-10 * pairs.values[0]; });
  if (faint > 0) {
    runner.warn(
        fmt::format("the last {} below 1e-10 of the first, so rounding may be much of them; if the "
                    "columns differ in units, use --correlation",
                    faint == 1 ? "eigenvalue is" : fmt::format("{} eigenvalues are", faint)));
  }
  if (converged) return;
  runner.answer.complaint = fmt::format(
      "the residual is {:.2g} after {}, above --tolerance {:g}; the outputs hold what was reached",
      pairs.residual, counted(pairs.iterations, "iteration"), aim.tolerance);
}

void pca(engine::Runner& runner) {
  const engine::Job& job = runner.job;
  const Options& options = job.options();
  const io::Source& input = job.inputs.front();
  const size_t columns = input.shape().columns();
  options.require_companion("whiten", "save-scores");
  require_fit(!options.has("weights") || job.inputs.back().shape().elements() == columns, input,
              job.inputs.back(), "--weights needs one value for each column");
  SolverOptions aim = aim_from(options, input);
  const io::OutputArray* components =
      runner.reserve(spectrum::components_spec(input, aim.k, "output"));
  const io::OutputArray* mean =
      options.has("save-mean") ? runner.reserve(spectrum::mean_spec(input)) : nullptr;

  const bool iterates = aim.method == Method::iteration;
  const spectrum::Solver solver(runner, iterates                     ? 1
                                        : aim.method == Method::gram ? input.shape().rows()
                                                                     : columns);
  Passes passes(runner, missing_from(options), aim.width);
  passes.finish_bytes = solver.host_bytes(aim.width) + aim.host_bytes(columns);
  passes.keeps_input =
      iterates || input.bytes() < job.placement.gpu_bytes / 4;  // or the solver may lack room
  const ColumnSummary census = measure_columns(passes);
  require_room_for(aim.k, input, census.rows, census.columns);
  aim.width = std::min(aim.width, census.columns);

  const Eigenpairs pairs = find_eigenpairs(passes, aim, solver);
  if (options.has("save-scores")) write_scores(passes, pairs, census, aim.k);
  if (!job.is_root()) return;
  write_components(components, pairs.vectors, passes.means);
  engine::write_all<double>(mean, passes.means);
  report(runner, aim, census, pairs);
  runner.reference([&](Comparison& comparison) { reference(passes, pairs, comparison); });
}

}  // namespace
}  // namespace gpubatch::pca

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "pca",
       .purpose = "The first principal components, or EOFs, of tall or wide data.",
       .version = 1,
       .inputs = {{"in", "one observation in each row; several files are joined by rows"},
                  {"weights", "one for each column", true}},
       .options =
           {engine::output_option("the components, as columns,"),
            {.name = "k", .placeholder = "K", .help = "how many components", .required = true},
            {"correlation", "", "scale each column to a variance of 1 first"},
            engine::input_option("weights", "FILE", "multiply each column by its weight"),
            {"nan", "error|omit|drop-columns",
             "what to do with rows or columns that hold NaN or infinity", "error"},
            engine::output_option("each row's scores", "save-scores"),
            {"whiten", "", "scale the scores to a variance of 1"},
            engine::output_option("the column means", "save-mean"),
            {"tolerance", "X", "the largest residual, relative to its eigenvalue", "1e-9"},
            {"iterations", "N", "give up after so many", "1000"},
            {"method", "NAME", "covariance, gram, iteration or auto", "auto"}},
       .results = {{"rows", "that were used"},
                   {"columns", "likewise"},
                   {"method", "covariance, gram or iteration"},
                   {"eigenvalues", "the variance of each component's scores"},
                   {"explained_variance_ratio", "each one's share of the total variance"},
                   {"residual", "the largest |Cv - λv| / λ"},
                   {"iterations", "the passes that it took"},
                   {"converged", "whether it is within --tolerance"}},
       .meeting = engine::Workload::Meeting::in_a_product,
       .uses_blas = true,
       .settle_options =
           [](Options& options, engine::Workload&) {
             engine::pick_columns_of_first_only(options, "weights");
           },
       .function = pca::pca},
      argc, argv);
}
