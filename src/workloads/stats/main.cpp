#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/model/runner.hpp"
#include "formula/results.hpp"
#include "workloads/stats/reference.hpp"

namespace gpubatch::stats {
namespace {

constexpr std::array statistics{"count", "nan_count", "inf_count", "min",   "max",
                                "sum",   "mean",      "variance",  "stddev"};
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

double variance_of(const Moments& moments, size_t ddof) {
  if (moments.count <= static_cast<double>(ddof)) return NAN;
  if (!std::isfinite(moments.squares)) return HUGE_VAL;
  const double spread = moments.squares - moments.deviations * (moments.deviations / moments.count);
  return std::max(spread, 0.0) / (moments.count - static_cast<double>(ddof));
}

template <class Wide>
double mean_of(const Summary<Wide>& summary) {
  if (summary.count == 0) return NAN;
  const auto mean = static_cast<double>(static_cast<long double>(summary.sum) / summary.count);
  if (summary.infinities == 0 && !std::isfinite(mean)) {  // only the sum has overflowed
    return summary.finite.pivot + summary.finite.deviations / summary.finite.count;
  }
  // Rounding in the sum must not move the mean of equal values.
  return std::clamp(mean, static_cast<double>(summary.min), static_cast<double>(summary.max));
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

/// Adds each statistic to `result`, and returns them as a table.
template <class Wide>
std::vector<double> tabulate(std::span<const Summary<Wide>> summaries, size_t ddof, bool as_lists,
                             Json& result) {
  std::vector<double> table;
  const auto put = [&](auto value) {
    Json& slot = result[statistics.at(table.size() % statistics.size())];
    (as_lists ? slot.emplace_back() : slot) = json_number(value);
    table.push_back(static_cast<double>(value));
  };
  for (const auto& summary : summaries) {
    const double variance = summary.infinities > 0 ? NAN : variance_of(summary.finite, ddof);
    for (const size_t count : {summary.count, summary.nans, summary.infinities}) put(Int128{count});
    for (const Wide extreme : {summary.min, summary.max}) {
      summary.count > 0 ? put(extreme) : put(double{NAN});
    }
    put(summary.sum);
    for (const double moment : {mean_of(summary), variance, std::sqrt(variance)}) put(moment);
  }
  return table;
}

/// The record's numbers end at 64 bits, so larger sums are also spelled out.
void add_exact_sums(std::span<const Summary<Int128>> summaries, bool as_list, Json& result) {
  const auto is_rounded = [](const auto& summary) {
    return json_number(summary.sum).is_number_float();
  };
  if (std::ranges::none_of(summaries, is_rounded)) return;
  Json& sums = result["exact_sum"];
  for (const auto& summary : summaries)
    (as_list ? sums.emplace_back() : sums) = fmt::to_string(summary.sum);
}

const io::OutputArray* reserve_histogram(engine::Runner& runner, const Histogram& histogram) {
  const Options& options = runner.job.options();
  if (!options.has("save-histogram")) return nullptr;
  return runner.reserve(
      {DType::float64, Shape({histogram.bins(), 3}), "save-histogram", {{"low", "high", "count"}}});
}

std::vector<double> table_of_bins(const Histogram& histogram, const size_t* counters) {
  std::vector<double> table;
  for (size_t bin = 0; bin < histogram.bins(); ++bin)
    table.insert(table.end(), {histogram.edge(bin), histogram.edge(bin + 1),
                               static_cast<double>(counters[bin])});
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
  const size_t numbers = problem.columns * statistics.size() + problem.histogram.bins();
  return runner.run(
      {.tasks = tasks.parts(),
       .task = task,
       .sources = {0},
       .kernel = engine::kernels_for(problem),
       .reduction = {{problem.partial_bytes(), [&](std::byte* left, const std::byte* right,
                                                   ThreadPool&) { merge(problem, left, right); }}},
       .keeps_inputs = false,
       .cost = {.operations = static_cast<double>(elements),
                .finish_bytes = numbers * record_bytes_per_number}});
}

io::Labels labels_of_table(const io::InputArray& input, bool per_column) {
  const std::vector<std::string> names(statistics.begin(), statistics.end());
  io::Labels labels = io::grid_labels(per_column ? input.column_axes() : std::vector<io::Axis>{},
                                      {{names.size(), "statistic", names}});
  labels.columns = names;
  labels.name = input.labels().name;
  if (!per_column) return labels;
  labels.rows = "column";
  labels.row_names = input.names();
  return labels;
}

void warn_of_range(std::span<const Summary<double>> summaries, size_t ddof,
                   engine::Runner& runner) {
  const auto count = std::ranges::count_if(summaries, [&](const Summary<double>& summary) {
    const double variance = variance_of(summary.finite, ddof);
    const bool underflows =
        summary.min < summary.max && variance < std::numeric_limits<double>::min();
    return summary.infinities == 0 &&
           (!std::isfinite(summary.sum) || std::isinf(variance) || underflows);
  });
  if (count == 0) return;
  runner.warn(fmt::format(
      "float64 ran out of range in the sum or the variance{}; scale the values",
      summaries.size() > 1 ? " of " + counted(static_cast<size_t>(count), "column") : ""));
}

/// For each fraction a number, or with --per-column a list.
Json quantiles_of(engine::Runner& runner, bool per_column) {
  const std::vector<double> fractions =
      runner.job.options().parsed("quantiles", [](const std::string& text) {
        std::vector<double> all;
        for (const std::string_view item : split(text, ',')) {
          if (all.emplace_back(parse_real(item)) < 0 || all.back() > 1)
            throw InputError(fmt::format("{} is not from 0 to 1", item));
        }
        return all;
      });
  const std::string text = fmt::format("nanquantile(x, [{:#}]{})", fmt::join(fractions, ", "),
                                       per_column ? ", axis=0" : "");
  Json value = formula::evaluate(
      formula::parse(text), {.writes_results = false, .most_values = SIZE_MAX}, runner)["value"];
  if (!per_column) return value;
  Json lists = Json::array();
  for (const Json& grid : value) {
    Json& list = lists.emplace_back(Json::array());
    const std::function<void(const Json&)> flatten = [&](const Json& part) {
      if (!part.is_array()) return list.push_back(part);
      for (const Json& item : part) flatten(item);
    };
    flatten(grid);
  }
  return lists;
}

void stats(engine::Runner& runner) {
  const io::InputArray& input = runner.job.inputs[0];
  const Problem problem = problem_from(runner.job);
  const size_t ddof = runner.job.options().count("ddof");
  const bool per_column = runner.job.options().has("per-column");
  const auto* output = runner.reserve({.dtype = DType::float64,
                                       .shape = Shape({problem.columns, statistics.size()}),
                                       .labels = labels_of_table(input, per_column)});
  const auto* bins = reserve_histogram(runner, problem.histogram);
  if (output != nullptr && bins == nullptr && problem.histogram.bins() > 0)
    runner.warn("-o holds only the statistics; --save-histogram FILE writes the histogram");
  const Json quantiles =
      runner.job.options().has("quantiles") ? quantiles_of(runner, per_column) : Json();
  const engine::Outcome outcome = summarise(runner, problem);
  if (!runner.job.is_root()) return;

  Json& result = runner.answer.result;
  if (per_column && !input.names().empty()) result["names"] = input.names();
  const auto table_of = [&]<class Wide>(Wide) {
    return tabulate<Wide>({outcome.partial_as<Summary<Wide>>(), problem.columns}, ddof, per_column,
                          result);
  };
  engine::write_all<double>(output,
                            is_float(problem.dtype) ? table_of(double{}) : table_of(Int128{}));
  if (is_float(problem.dtype)) {
    warn_of_range({outcome.partial_as<Summary<double>>(), problem.columns}, ddof, runner);
  } else {
    add_exact_sums({outcome.partial_as<Summary<Int128>>(), problem.columns}, per_column, result);
  }
  if (!quantiles.is_null()) result["quantiles"] = quantiles;
  const size_t* counters = problem.counters_in(outcome.partial);
  if (problem.histogram.bins() > 0) result.update(describe(problem.histogram, counters));
  engine::write_all<double>(bins, table_of_bins(problem.histogram, counters));

  runner.answer.tolerance = tolerance_of(DType::float64);
  runner.reference(
      [&](Comparison& comparison) { reference(problem, ddof, input, counters, comparison); });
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
