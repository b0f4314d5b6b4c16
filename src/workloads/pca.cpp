#include "algorithms/pca/pca.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/units.hpp"
#include "engine/command/workload.hpp"

namespace gpubatch::pca {
namespace {

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const Options& options = command.options;
  const engine::Inputs& inputs = runner.job.inputs;
  const auto chosen = [&](const std::string& option, const std::vector<std::string>& names) {
    return std::ranges::find(names, options.choice(option, names)) - names.begin();
  };
  options.require_companion("whiten", "save-scores");
  const Parameters parameters{.k = options.count("k", 1),
                              .method = static_cast<Method>(chosen("method", method_names)),
                              .missing = static_cast<Missing>(chosen("nan", missing_names)),
                              .correlation = options.has("correlation"),
                              .weights = options.has("weights") ? &inputs.back() : nullptr,
                              .whiten = options.has("whiten"),
                              .tolerance = options.parsed("tolerance", parse_real),
                              .most_iterations = options.count("iterations", 1, gib)};
  engine::Output components("output");
  engine::Output mean("save-mean");
  engine::Output scores("save-scores");
  const std::optional<Result> found = pca(runner, inputs.front(), parameters,
                                          {&components, options.has("save-mean") ? &mean : nullptr,
                                           options.has("save-scores") ? &scores : nullptr});
  if (!found) return;

  answer.result = {{"rows", found->rows},
                   {"columns", found->columns},
                   {"method", method_names[static_cast<size_t>(found->method)]},
                   {"eigenvalues", found->eigenvalues},
                   {"explained_variance_ratio", found->ratios},
                   {"residual", found->residual},
                   {"iterations", found->iterations},
                   {"converged", !found->complaint}};
  answer.tolerance = std::max(2 * parameters.tolerance, 1e-9);
  if (found->complaint)
    answer.complaint = *found->complaint + "; the outputs hold what was reached";
  runner.reference([&](Comparison& comparison) { reference(inputs.front(), *found, comparison); });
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
       .run = pca::run},
      argc, argv);
}
