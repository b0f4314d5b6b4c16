#include "algorithms/cov/cov.hpp"

#include <nlohmann/json.hpp>

#include "algorithms/pca/pca.hpp"
#include "algorithms/pca/solver.hpp"
#include "core/encoding.hpp"
#include "core/text.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch::cov {
namespace {

constexpr size_t most_columns_in_result = 10;

Json describe_spectrum(const std::vector<double>& eigenvalues, size_t count, double trace) {
  Json ratios = Json::array();
  double explained = 0;
  for (const double eigenvalue : eigenvalues) {
    if (ratios.size() < count) explained += eigenvalue / trace;
    ratios.push_back(json_number(eigenvalue / trace));
  }
  return {{"components", count},
          {"explained_variance", json_number(explained)},
          {"eigenvalues", eigenvalues},
          {"explained_variance_ratio", ratios}};
}

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const io::Source& x = runner.job.inputs[0];
  const Options& options = command.options;
  const size_t columns = x.shape().columns();
  Parameters parameters{
      .ddof = options.count("ddof"),
      .correlation = options.has("correlation"),
      .single_precision = options.choice("precision", {"double", "single"}) == "single",
      .missing =
          options.choice("nan", {"error", "omit"}) == "omit" ? Missing::omit : Missing::error};
  options.require_companion("save-components", "pca");
  const size_t k = options.has("pca") ? options.count("pca", 1, columns) : 0;
  const pca::Solver solver(runner, k > 0 ? columns : 1);
  if (k > 0) parameters.finish_bytes = solver.host_bytes(k);

  engine::Output output("output");
  engine::Output mean("save-mean");
  engine::Output components("save-components");
  const io::OutputArray* vectors =
      pca::reserve_components(runner, x, k, options.has("save-components") ? &components : nullptr);
  const std::optional<Matrix> found =
      covariance(runner, x, parameters, {&output, options.has("save-mean") ? &mean : nullptr});
  if (!found) return;

  const Matrix& matrix = *found;
  long double sum = 0;
  for (size_t i = 0; i < columns; ++i) sum += matrix(i, i);
  const auto trace = static_cast<double>(sum);
  Json& result = answer.result;
  result = {{"rows", matrix.rows()}, {"columns", columns}, {"trace", json_number(trace)}};
  for (const std::string& name : x.names())
    result["names"].push_back(is_utf8(name) ? name : printable(name));
  for (size_t i = 0; columns <= most_columns_in_result && i < columns * columns; ++i)
    result["matrix"][i / columns].push_back(json_number(matrix(i / columns, i % columns)));
  if (parameters.missing == Missing::omit)
    result["omitted_rows"] = x.shape().rows() - matrix.rows();
  if (k > 0)
    result.update(describe_spectrum(pca::whole_spectrum(solver, matrix, vectors), k, trace));
  answer.tolerance = parameters.single_precision ? 1e-4 : tolerance_of(DType::float64);
  runner.reference([&](Comparison& comparison) { reference(parameters, x, matrix, comparison); });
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
       .run = cov::run},
      argc, argv);
}
