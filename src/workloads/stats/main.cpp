#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/model/runner.hpp"
#include "formula/results.hpp"
#include "workloads/stats/reference.hpp"
#include "workloads/stats/table.hpp"

namespace gpubatch::stats {
namespace {

constexpr size_t most_bins = size_t{1} << 20;
constexpr size_t record_bytes_per_number = 64;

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

Problem problem_from(const engine::Job& job) {
  const Array& input = job.inputs[0];
  return {.dtype = input.dtype(),
          .columns = job.options().has("per-column") ? input.shape().columns() : 1,
          .histogram = histogram_from(job.options())};
}

void merge(const Problem& problem, std::byte* left, const std::byte* right) {
  if (is_float(problem.dtype)) {
    engine::add_into<Summary<double>>(left, right, problem.columns);
  } else {
    engine::add_into<Summary<Int128>>(left, right, problem.columns);
  }
  const size_t offset = problem.summaries_bytes();
  engine::add_into<size_t>(left + offset, right + offset, problem.histogram.counters());
}

const io::OutputArray* reserve_histogram(engine::Runner& runner, const Histogram& histogram) {
  const Options& options = runner.job.options();
  if (!options.has("save-histogram")) return nullptr;
  return runner.reserve(
      {DType::float64,
       Shape({histogram.bins(), 3}),
       "save-histogram",
       {{"low", "high", "count"}},
       {.list = {{DType::float64}, {DType::float64}, {DType::int64}}, .are_variables = false}});
}

/// As mixed fields are written, so each count has the bits of its integer.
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

engine::Outcome summarise(engine::Runner& runner, Problem problem) {
  const size_t elements = runner.job.inputs[0].shape().elements();
  const size_t rows = elements / problem.columns;
  const size_t row_bytes = problem.columns * size_of(problem.dtype);
  const Split tasks = runner.tasks_of(rows, runner.usual_task_items(rows, row_bytes));
  problem.task_rows = tasks.part_size;
  const auto task = [&](size_t number) {
    constexpr size_t rows_worth_a_merge = 64;
    return engine::task_from(
        runner.steps_of(tasks[number], row_bytes, rows_worth_a_merge),
        [&](Range step) { return engine::Step{{engine::Slice::of_rows(step, problem.columns)}}; });
  };
  const size_t numbers = problem.columns * Table::statistics + problem.histogram.bins();
  return runner.run(
      {.tasks = tasks.parts(),
       .task = task,
       .sources = {&runner.job.inputs[0]},
       .kernel = engine::kernels_for(problem),
       .reduction = {{problem.partial_bytes(), [&](std::byte* left, const std::byte* right,
                                                   ThreadPool&) { merge(problem, left, right); }}},
       .keeps_inputs = false,
       .cost = {.operations = static_cast<double>(elements),
                .finish_bytes = numbers * record_bytes_per_number}});
}

std::vector<double> fractions_from(const Options& options) {
  if (!options.has("quantiles")) return {};
  return options.parsed("quantiles", [](const std::string& text) {
    std::vector<double> all;
    for (const std::string_view item : split(text, ',')) {
      if (all.emplace_back(parse_real(item)) < 0 || all.back() > 1)
        throw InputError(fmt::format("{} is not from 0 to 1", item));
    }
    return all;
  });
}

Json evaluate(engine::Runner& runner, const std::string& text) {
  return formula::evaluate(formula::parse(text), {.writes_results = false, .most_values = SIZE_MAX},
                           runner);
}

/// The numbers of a formula's value, in row order.
void flatten(const Json& value, std::vector<double>& numbers) {
  if (value.is_array()) {
    for (const Json& item : value) flatten(item, numbers);
  } else if (value.is_string()) {
    numbers.push_back(value == "inf" ? HUGE_VAL : -HUGE_VAL);
  } else {
    numbers.push_back(value.is_null() ? NAN : value.get<double>());
  }
}

/// For each fraction, a value for each column.
std::vector<double> quantiles_of(engine::Runner& runner, std::span<const double> fractions,
                                 bool per_column) {
  std::vector<double> quantiles;
  if (fractions.empty()) return quantiles;
  const std::string text = fmt::format("nanquantile(x, [{:#}]{})", fmt::join(fractions, ", "),
                                       per_column ? ", axis=0" : "");
  flatten(evaluate(runner, text)["value"], quantiles);
  return quantiles;
}

void add_quantiles(std::span<const double> quantiles, size_t columns, bool per_column, Table& table,
                   Json& result) {
  for (size_t i = 0; i < quantiles.size(); ++i) {
    table.set(i % columns, Table::statistics + i / columns, quantiles[i]);
    Json& of_fraction = result["quantiles"][i / columns];
    (per_column ? of_fraction.emplace_back() : of_fraction) = json_number(quantiles[i]);
  }
}

/// Works out again what ran out of range, from values that a power of 2 brings near to 1.
void mend_range(engine::Runner& runner, size_t ddof, bool per_column, Table& table) {
  std::vector<size_t> columns;
  bool is_needed = false;
  runner.from_root(std::as_writable_bytes(std::span(&is_needed, 1)), [&] {
    columns = table.out_of_range();
    is_needed = !columns.empty();
  });
  if (!is_needed) return;
  const Json scaled = evaluate(
      runner,
      fmt::format("s = exp2(clip(-floor(log2(nanmax(abs(x){0}))), -1000, 1000)); "
                  "v = nanvar(x * s{0}, ddof={1}); nansum(x * s{0}) / s, v / s / s, sqrt(v) / s",
                  per_column ? ", axis=0" : "", ddof));
  size_t next = 0;
  for (const size_t statistic : {Table::sum, Table::variance, Table::stddev}) {
    std::vector<double> values;
    flatten(scaled["results"][next++]["value"], values);
    for (const size_t column : columns) table.set(column, statistic, values.at(column));
  }
  if (const size_t left = table.out_of_range().size(); left > 0) {
    runner.warn(fmt::format("float64 ran out of range: the sum or the variance{} is beyond it",
                            per_column ? " of " + counted(left, "column") : ""));
  }
}

void stats(engine::Runner& runner) {
  const io::Source& input = runner.job.inputs[0];
  const Problem problem = problem_from(runner.job);
  const size_t ddof = runner.job.options().count("ddof");
  const bool per_column = runner.job.options().has("per-column");
  const std::vector<double> fractions = fractions_from(runner.job.options());
  Table table(input, per_column, fractions);
  runner.reserve(table.spec());
  const auto* bins = reserve_histogram(runner, problem.histogram);
  if (runner.job.options().has("output") && !runner.job.options().has("save-histogram") &&
      problem.histogram.bins() > 0)
    runner.warn("-o holds only the statistics; --save-histogram FILE writes the histogram");
  const std::vector<double> quantiles = quantiles_of(runner, fractions, per_column);
  std::vector<size_t> counters;
  if (const std::byte* partial = summarise(runner, problem).partial; runner.job.is_root()) {
    table.fill(partial, ddof);
    counters.assign(problem.counters_in(partial),
                    problem.counters_in(partial) + problem.histogram.counters());
  }
  mend_range(runner, ddof, per_column, table);
  if (!runner.job.is_root()) return;

  Json& result = runner.answer.result = table.describe();
  add_quantiles(quantiles, problem.columns, per_column, table, result);
  table.write(runner.reserve(table.spec()));
  if (problem.histogram.bins() > 0) result.update(describe(problem.histogram, counters.data()));
  engine::write_all<double>(bins, table_of_bins(problem.histogram, counters.data()));

  runner.answer.tolerance = tolerance_of(DType::float64);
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
       .function = stats::stats},
      argc, argv);
}
