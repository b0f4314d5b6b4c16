#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "core/units.hpp"
#include "engine/workload.hpp"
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

Problem problem_from(const engine::Context& context) {
  const io::InputArray& input = context.inputs[0];
  return {.dtype = input.dtype(),
          .columns = context.options.has("per-column") ? input.shape().columns() : 1,
          .histogram = histogram_from(context.options)};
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

class Stats final : public engine::WorkloadOf<Problem> {
 public:
  explicit Stats(const engine::Context& context)
      : WorkloadOf(problem_from(context)),
        context_(context),
        input_(context.inputs[0]),
        ddof_(context.options.count("ddof")),
        per_column_(context.options.has("per-column")),
        row_bytes_(problem_.columns * size_of(problem_.dtype)),
        tasks_(context.tasks_of(input_.shape().elements() / problem_.columns, row_bytes_)) {
    problem_.task_rows = tasks_.part_size;
  }

  [[nodiscard]] engine::Plan plan() const override {
    const engine::OutputSpec table{
        .dtype = DType::float64,
        .shape = Shape({problem_.columns, statistics.size()}),
        .labels = {
            {statistics.begin(), statistics.end()}, per_column_ ? "column" : "", input_.names()}};
    return {.tasks = tasks_.parts(),
            .operations = static_cast<double>(input_.shape().elements()),
            .outputs = {table},
            .partial_bytes = problem_.partial_bytes(),
            .finish_bytes =
                (table.shape.elements() + problem_.histogram.bins()) * record_bytes_per_number};
  }

  [[nodiscard]] engine::Task task(size_t number) const override {
    constexpr size_t rows_worth_a_merge = 64;
    return engine::task_from(
        context_.steps_of(tasks_[number], row_bytes_, rows_worth_a_merge),
        [&](Range rows) { return engine::Step{engine::Slice::of_rows(rows, problem_.columns)}; });
  }

  void merge(std::byte* left, const std::byte* right, ThreadPool& /*threads*/) const override {
    if (is_float(problem_.dtype)) {
      engine::add_into<Summary<double>>(left, right, problem_.columns);
    } else {
      engine::add_into<Summary<Int128>>(left, right, problem_.columns);
    }
    const size_t offset = problem_.summaries_bytes();
    engine::add_into<size_t>(left + offset, right + offset, problem_.histogram.counters());
  }

  [[nodiscard]] Json finish(const engine::Results& results) const override {
    Json result = is_float(problem_.dtype) ? tabulate<double>(results) : tabulate<Int128>(results);
    const Histogram& histogram = problem_.histogram;
    if (histogram.bins() > 0) {
      const size_t* counters = problem_.counters_in(results.partial);
      result["histogram_low"] = histogram.edge(0);
      result["histogram_high"] = histogram.edge(histogram.bins());
      result["histogram"] = std::vector(counters, counters + histogram.bins());
      result["histogram_below"] = counters[histogram.below()];
      result["histogram_above"] = counters[histogram.above()];
    }
    return result;
  }

  void reference(const engine::Results& results, engine::Comparison& comparison) const override {
    stats::reference(problem_, ddof_, input_, problem_.counters_in(results.partial), comparison);
  }

 private:
  template <class Wide>
  [[nodiscard]] Json tabulate(const engine::Results& results) const {
    Json result = Json::object();
    if (per_column_ && !input_.names().empty()) result["names"] = input_.names();
    std::vector<double> table;
    const auto put = [&](auto value) {
      Json& slot = result[statistics.at(table.size() % statistics.size())];
      (per_column_ ? slot.emplace_back() : slot) = json_number(value);
      table.push_back(static_cast<double>(value));
    };
    for (const auto& summary : std::span(results.partial_as<Summary<Wide>>(), problem_.columns)) {
      const double variance = summary.infinities > 0 ? NAN : variance_of(summary.finite, ddof_);
      for (const size_t count : {summary.count, summary.nans, summary.infinities})
        put(Int128{count});
      for (const Wide extreme : {summary.min, summary.max}) {
        summary.count > 0 ? put(extreme) : put(double{NAN});
      }
      put(summary.sum);
      for (const double moment : {mean_of(summary), variance, std::sqrt(variance)}) put(moment);
    }
    results.write<double>(table);
    return result;
  }

  const engine::Context& context_;
  const io::InputArray& input_;
  size_t ddof_;
  bool per_column_;
  size_t row_bytes_;
  Split tasks_;
};

}  // namespace
}  // namespace gpubatch::stats

int main(int argc, char** argv) {
  using namespace gpubatch;
  return engine::run_program<stats::Stats>(
      {.name = "stats",
       .purpose =
           "Count, minimum, maximum, sum, mean, variance and standard deviation. NaN is skipped.",
       .inputs = {"IN..."},
       .options = {engine::output_option("the table"),
                   {"ddof", "N", "the variance divides by count - N", "1"},
                   {"per-column", "", "treat each column by itself"},
                   {"histogram", "BINS", "also count all values in equal bins"},
                   {"range", "LO:HI", "the ends of the histogram"}}},
      argc, argv);
}
