#include "algorithms/stats/stats.hpp"

#include <algorithm>
#include <string>
#include <vector>

namespace gpubatch::stats {
namespace {

struct PlainColumn {
  long double count = 0;
  long double nans = 0;
  long double infinities = 0;
  long double min = NAN;
  long double max = NAN;
  long double sum = 0;
  long double magnitudes = 0;
  long double deviations = 0;
  long double squares = 0;
};

void reference_histogram(const Histogram& histogram, const Array& input, const size_t* counters,
                         Comparison& comparison) {
  std::vector<double> edges(histogram.bins() + 1);
  for (size_t bin = 0; bin < edges.size(); ++bin) edges[bin] = histogram.edge(bin);
  std::vector<size_t> counts(histogram.above() + 1);
  ArrayValues values(input);
  for (size_t i = 0; i < input.shape().elements(); ++i) {
    const auto value = static_cast<double>(values[i]);
    if (value < edges.front()) {
      ++counts[histogram.below()];
    } else if (value > edges.back()) {
      ++counts[histogram.above()];
    } else if (!std::isnan(value)) {
      const auto after = std::upper_bound(edges.begin(), edges.end() - 1, value);
      ++counts[static_cast<size_t>(after - edges.begin()) - 1];
    }
  }
  for (size_t bin = 0; bin < counts.size(); ++bin) {
    comparison.expect_equal("histogram counter " + std::to_string(bin), counters[bin], counts[bin]);
  }
}

}  // namespace

void reference(const Problem& problem, size_t ddof, const Array& input, const size_t* counters,
               Comparison& comparison) {
  std::vector<PlainColumn> columns(problem.columns);
  ArrayValues values(input);
  for (size_t i = 0; i < input.shape().elements(); ++i) {
    PlainColumn& column = columns[i % columns.size()];
    const long double value = values[i];
    ++(std::isnan(value) ? column.nans : column.count);
    if (std::isnan(value)) continue;
    if (std::isinf(value)) ++column.infinities;
    column.min = std::fmin(column.min, value);
    column.max = std::fmax(column.max, value);
    column.sum += value;
    column.magnitudes += std::abs(value);
  }
  for (size_t i = 0; i < input.shape().elements(); ++i) {
    PlainColumn& column = columns[i % columns.size()];
    if (std::isnan(values[i])) continue;
    const long double offset = values[i] - column.sum / column.count;
    column.deviations += offset;
    column.squares += offset * offset;
  }

  for (size_t row = 0; row < columns.size(); ++row) {
    const PlainColumn& column = columns[row];
    size_t index = row * comparison.output().shape().columns();  // A row ends with its quantiles.
    const long double spread =
        column.squares - column.deviations * column.deviations / column.count;
    const long double variance = column.count > ddof ? spread / (column.count - ddof) : NAN;
    for (const long double exact :
         {column.count, column.nans, column.infinities, column.min, column.max}) {
      comparison.expect_element(index++, exact);
    }
    comparison.expect_element(index++, column.sum, column.magnitudes);
    comparison.expect_element(index++, column.sum / column.count, column.magnitudes / column.count);
    comparison.expect_element(index++, variance);
    comparison.expect_element(index++, std::sqrt(variance));
  }
  if (problem.histogram.bins() > 0) {
    reference_histogram(problem.histogram, input, counters, comparison);
  }
}

}  // namespace gpubatch::stats
