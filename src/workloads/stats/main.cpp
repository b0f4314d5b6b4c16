#include <fmt/format.h>

#include <bit>

#include "algorithms/stats/stats.hpp"
#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/command/workload.hpp"
#include "workloads/stats/further_passes.hpp"
#include "workloads/stats/table.hpp"

namespace gpubatch::stats {
namespace {

constexpr size_t most_bins = size_t{1} << 20;
constexpr size_t most_quantiles = 128;
constexpr size_t record_bytes_per_number = 112;  // In its trees of JSON, and as text.

Histogram histogram_from(const Options& options) {
  options.require_companion("histogram", "range");
  options.require_companion("range", "histogram");
  options.require_companion("save-histogram", "histogram");
  if (!options.has("histogram")) return {};
  const size_t bins = options.count("histogram", 1, most_bins);
  return options.parsed("range", [&](const std::string& text) {
    const auto ends = split(text, ':');
    if (ends.size() != 2) throw InputError(fmt::format("'{}' is not LO:HI", text));
    const double low = parse_real(ends[0]);
    const double high = parse_real(ends[1]);
    if (low >= high) throw InputError(fmt::format("in '{}', LO must be below HI", text));
    const Histogram histogram(bins, low, high);
    bool distinct = std::isnormal((high - low) / static_cast<double>(bins));
    for (size_t bin = 0; bin < bins; ++bin)
      distinct &= histogram.edge(bin) < histogram.edge(bin + 1);
    if (!distinct) throw InputError(fmt::format("float64 cannot cut {} into {} bins", text, bins));
    return histogram;
  });
}

const io::OutputArray* reserve_histogram(engine::Runner& runner, const Histogram& histogram) {
  return runner.reserve(
      {DType::float64,
       Shape({histogram.bins(), 3}),
       "save-histogram",
       {{"low", "high", "count"}},
       {.list = {{DType::float64}, {DType::float64}, {DType::int64}}, .are_variables = false}});
}

/// Each count keeps the bits of its integer, as a table of mixed fields takes it.
std::vector<double> table_of_bins(const Histogram& histogram, const size_t* counters) {
  std::vector<double> table;
  for (size_t bin = 0; bin < histogram.bins(); ++bin)
    table.insert(table.end(), {histogram.edge(bin), histogram.edge(bin + 1),
                               std::bit_cast<double>(counters[bin])});
  return table;
}

Json describe(const Histogram& histogram, const size_t* counters) {
  return {{"histogram_low", histogram.edge(0)},
          {"histogram_high", histogram.edge(histogram.bins())},
          {"histogram", std::vector(counters, counters + histogram.bins())},
          {"histogram_below", counters[histogram.below()]},
          {"histogram_above", counters[histogram.above()]}};
}

std::vector<double> fractions_from(const Options& options) {
  if (!options.has("quantiles")) return {};
  return options.parsed("quantiles", [](const std::string& text) {
    std::vector<double> all;
    for (const std::string_view item : split(text, ',')) {
      if (all.emplace_back(parse_real(item)) < 0 || all.back() > 1)
        throw InputError(fmt::format("{} is not from 0 to 1", item));
    }
    if (all.size() > most_quantiles)
      throw InputError(fmt::format("give at most {} quantiles", most_quantiles));
    return all;
  });
}

void add_quantiles(std::span<const double> quantiles, size_t columns, bool per_column, Table& table,
                   Json& result) {
  for (size_t i = 0; i < quantiles.size(); ++i) {
    table.set(i % columns, Table::statistics + i / columns, quantiles[i]);
    Json& of_fraction = result["quantiles"][i / columns];
    (per_column ? of_fraction.emplace_back() : of_fraction) = json_number(quantiles[i]);
  }
}

/// Works out again what ran out of the range of float64.
void mend_range(engine::Runner& runner, const io::Source& input, size_t ddof, bool per_column,
                Table& table) {
  std::vector<size_t> columns;
  bool is_needed = false;
  runner.from_root(std::as_writable_bytes(std::span(&is_needed, 1)), [&] {
    columns = table.out_of_range();
    is_needed = !columns.empty();
  });
  if (!is_needed) return;
  const std::vector<Rescaled> rescaled = with_rescaling(runner, input, ddof, per_column);
  for (const size_t column : columns) {
    table.set(column, Table::sum, rescaled[column].sum);
    table.set(column, Table::variance, rescaled[column].variance);
    table.set(column, Table::stddev, rescaled[column].stddev);
  }
  if (const size_t left = table.out_of_range().size(); left > 0) {
    runner.warn(fmt::format("float64 ran out of range: the sum or the variance{} is beyond it",
                            per_column ? " of " + counted(left, "column") : ""));
  }
}

void run(engine::Runner& runner, const engine::CommandLine& command, engine::Answer& answer) {
  const Options& options = command.options;
  const io::Source& input = runner.job.inputs[0];
  const bool per_column = options.has("per-column");
  const Problem problem{.dtype = input.dtype(),
                        .columns = per_column ? input.shape().columns() : 1,
                        .histogram = histogram_from(options)};
  const size_t ddof = options.count("ddof");
  const std::vector<double> fractions = fractions_from(options);
  Table table(input, per_column, fractions);
  runner.reserve(table.spec());
  const bool saves_bins = options.has("save-histogram");
  const auto* bins = saves_bins ? reserve_histogram(runner, problem.histogram) : nullptr;
  if (options.has("output") && !saves_bins && problem.histogram.bins() > 0)
    runner.warn("-o holds only the statistics; --save-histogram FILE writes the histogram");

  const std::vector<double> quantiles = quantiles_of(runner, input, fractions, per_column);
  const size_t numbers =
      problem.columns * (Table::statistics + fractions.size()) + problem.histogram.bins();
  const std::byte* partial = summarise(runner, input, problem, numbers * record_bytes_per_number);
  std::vector<size_t> counters;
  if (runner.job.is_root()) {
    table.fill(partial, ddof);
    counters.assign(problem.counters_in(partial),
                    problem.counters_in(partial) + problem.histogram.counters());
  }
  mend_range(runner, input, ddof, per_column, table);
  if (!runner.job.is_root()) return;

  Json& result = answer.result = table.describe();
  add_quantiles(quantiles, problem.columns, per_column, table, result);
  table.write(runner.reserve(table.spec()));
  if (problem.histogram.bins() > 0) result.update(describe(problem.histogram, counters.data()));
  engine::write_all<double>(bins, table_of_bins(problem.histogram, counters.data()));

  answer.tolerance = tolerance_of(DType::float64);
  runner.reference([&](Comparison& comparison) {
    reference(problem, ddof, input, counters.data(), comparison);
  });
}

}  // namespace
}  // namespace gpubatch::stats

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program(
      {.name = "stats",
       .purpose =
           "Count, minimum, maximum, sum, mean, variance and standard deviation. NaN is skipped.",
       .version = 1,
       .inputs = {{"in", "the values; several files are joined by rows"}},
       .options = {engine::output_option("the table"),
                   {"ddof", "N", "the variance divides by count - N", "1"},
                   {"per-column", "", "treat each column by itself"},
                   {"quantiles", "Q,...", "also find these exact quantiles, each from 0 to 1"},
                   {"histogram", "BINS", "also count all values in equal bins"},
                   {"range", "LO:HI", "the ends of the histogram"},
                   engine::output_option("each bin's edges and count", "save-histogram")},
       .results = {{"count", "values that are not NaN; with --per-column, each of these is a list"},
                   {"nan_count", "values that are NaN"},
                   {"inf_count", "values that are infinite"},
                   {"min", "the least value"},
                   {"max", "the greatest value"},
                   {"sum", "in float64, or for integers exact within 64 bits"},
                   {"exact_sum", "as text, if a sum of integers is beyond that"},
                   {"mean", "the sum over the count"},
                   {"variance", "see --ddof"},
                   {"stddev", "its square root"},
                   {"names", "of the columns, with --per-column, if the input has them"},
                   {"quantiles",
                    "a value for each of --quantiles; with --per-column, a list for each"},
                   {"histogram", "the count in each bin"},
                   {"histogram_low", "the first bin's lower edge"},
                   {"histogram_high", "the last bin's upper edge"},
                   {"histogram_below", "values below the range"},
                   {"histogram_above", "values above the range"}},
       .run = stats::run},
      argc, argv);
}
