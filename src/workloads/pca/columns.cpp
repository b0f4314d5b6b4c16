#include "workloads/pca/columns.hpp"

#include <fmt/format.h>

#include "core/text.hpp"
#include "spectrum/missing.hpp"

namespace gpubatch::pca {
namespace {

/// Fills the means and the scales.
ColumnSummary take_census(Passes& passes, const Moments* moments) {
  const engine::Job& job = passes.runner.job;
  const io::Source& input = passes.input;
  const bool standardises = job.options().has("correlation");
  std::optional<ArrayValues> weights;
  if (job.options().has("weights")) weights.emplace(job.inputs.back());

  ColumnSummary census{.rows = static_cast<size_t>(moments[0].count)};
  if (census.rows < 2) {
    throw InputError(fmt::format(
        "{} has {}, and pca needs two; if some columns are missing in every row, {}", input.name(),
        counted(census.rows, "finite row"), spectrum::advice_for_columns));
  }
  size_t constant = 0;
  for (size_t i = 0; i < passes.means.size(); ++i) {
    const bool is_dropped = moments[i].gaps > 0;
    passes.means[i] = is_dropped ? NAN : moments[i].mean;
    if (is_dropped) continue;
    ++census.columns;
    const double variance =
        std::max(moments[i].squares, 0.0) / static_cast<double>(census.rows - 1);
    if (!std::isfinite(variance))
      throw InputError(fmt::format("the variance of column {} overflows float64", i));
    double scale = weights ? static_cast<double>((*weights)[i]) : 1;
    if (!(scale >= 0 && std::isfinite(scale)))
      throw InputError(job.inputs.back().locate(i) +
                       " is no weight: it is negative, NaN or infinite");
    constant += variance == 0 ? 1 : 0;
    if (standardises) scale = variance == 0 ? 0 : scale / std::sqrt(variance);
    passes.scales[i] = scale;
    census.variance += scale * variance * scale;
  }
  if (census.columns == 0)
    throw InputError(input.name() +
                     " has NaN or infinity in every column; --nan omit drops rows instead, and if "
                     "whole rows and whole columns are missing, take the rows out of the input");
  if (!std::isnormal(census.variance)) {
    throw InputError(fmt::format(
        "the total variance of {} is {:g}, so it has no components that float64 can hold",
        input.name(), census.variance));
  }
  if (standardises && constant > 0)
    passes.runner.warn("--correlation ignores " + counted(constant, "column") +
                       " whose variance is 0, or too small for float64");
  for (double& scale : passes.scales) scale /= census.unit();
  return census;
}

}  // namespace

ColumnSummary measure_columns(Passes& passes) {
  engine::Runner& runner = passes.runner;
  const Moments* moments = passes.moments();
  passes.means.resize(passes.input.shape().columns());
  passes.scales.resize(passes.means.size());
  ColumnSummary census;
  runner.from_root(std::as_writable_bytes(std::span(&census, 1)),
                   [&] { census = take_census(passes, moments); });
  runner.broadcast(std::span(passes.means));
  runner.broadcast(std::span(passes.scales));
  return census;
}

}  // namespace gpubatch::pca
