#include "workloads/stats/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/encoding.hpp"

namespace gpubatch::stats {
namespace {

double variance_of(const Moments& moments, size_t ddof) {
  if (moments.count <= static_cast<double>(ddof)) return NAN;
  if (!std::isfinite(moments.squares)) return HUGE_VAL;
  return moments.central_squares() / (moments.count - static_cast<double>(ddof));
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

io::Field field_of_sums(std::vector<Int128> sums) {
  const auto [least, most] = std::ranges::minmax(sums);
  if (least >= INT64_MIN && most <= INT64_MAX) return {DType::int64};
  if (least >= 0 && most <= UINT64_MAX) return {DType::uint64};
  return {.dtype = DType::float64, .long_integers = std::move(sums)};
}

}  // namespace

Table::Table(const io::Source& input, bool per_column, std::span<const double> fractions)
    : input_(input),
      per_column_(per_column),
      columns_(per_column ? input.shape().columns() : 1),
      names_{"count", "nan_count", "inf_count", "min", "max", "sum", "mean", "variance", "stddev"} {
  if (per_column) {
    for (const std::string& name : input.names()) require_utf8(name, "the name");
  }
  for (const double fraction : fractions) names_.push_back(fmt::format("q{}", fraction));
  fields_ = {.list = std::vector(width(), io::Field{DType::float64}), .are_variables = false};
  for (const size_t statistic : {count, nan_count, inf_count})
    fields_.list[statistic].dtype = DType::int64;
  for (const size_t statistic : {min, max})
    fields_.list[statistic].dtype = io::Field{input.dtype()}.word_dtype();
}

engine::OutputSpec Table::spec() const {
  io::Labels labels = io::grid_labels(per_column_ ? input_.column_axes() : std::vector<io::Axis>{},
                                      {{width(), "statistic", names_}});
  labels.columns = names_;
  labels.name = input_.labels().name;
  if (per_column_) {
    labels.rows = "column";
    labels.row_names = input_.names();
  }
  return {DType::float64, Shape({columns_, width()}), "output", labels, fields_};
}

template <class Wide>
void Table::fill_from(const Summary<Wide>* summaries, size_t ddof) {
  const auto exactly = [](auto value) { return static_cast<long double>(value); };
  for (const Summary<Wide>& summary : std::span(summaries, columns_)) {
    const double spread = summary.infinities > 0 ? NAN : variance_of(summary.finite, ddof);
    const bool has_values = summary.count > 0;
    cells_.insert(cells_.end(),
                  {exactly(summary.count), exactly(summary.nans), exactly(summary.infinities),
                   has_values ? exactly(summary.min) : NAN, has_values ? exactly(summary.max) : NAN,
                   exactly(summary.sum), mean_of(summary), spread, std::sqrt(spread)});
    cells_.resize(cells_.size() + width() - statistics);
  }
}

void Table::fill(const std::byte* summaries, size_t ddof) {
  if (is_float(input_.dtype()))
    return fill_from(reinterpret_cast<const Summary<double>*>(summaries), ddof);
  const auto* of_integers = reinterpret_cast<const Summary<Int128>*>(summaries);
  fill_from(of_integers, ddof);
  std::vector<Int128> sums;
  for (size_t column = 0; column < columns_; ++column) sums.push_back(of_integers[column].sum);
  fields_.list[sum] = field_of_sums(std::move(sums));
}

std::vector<size_t> Table::out_of_range() const {
  std::vector<size_t> found;
  for (size_t column = 0; column < columns_ && is_float(input_.dtype()); ++column) {
    const long double spread = at(column, variance);
    const bool underflows =
        at(column, min) < at(column, max) && spread < std::numeric_limits<double>::min();
    if (at(column, inf_count) == 0 &&
        (!std::isfinite(at(column, sum)) || std::isinf(spread) || underflows))
      found.push_back(column);
  }
  return found;
}

void Table::write(const io::OutputArray* output) const {
  if (output == nullptr) return;
  std::vector<std::uint64_t> words;
  for (const long double cell : cells_) {
    words.push_back(is_float(fields_.of_element(words.size()).dtype)
                        ? std::bit_cast<std::uint64_t>(static_cast<double>(cell))
                        : static_cast<std::uint64_t>(static_cast<Int128>(cell)));
  }
  output->write({0, words.size()}, std::as_bytes(std::span(words)).data());
}

Json Table::describe() const {
  Json result = Json::object();
  if (per_column_ && !input_.names().empty()) result["names"] = input_.names();
  const auto put = [&](const std::string& key, Json value) {
    (per_column_ ? result[key].emplace_back() : result[key]) = std::move(value);
  };
  for (size_t statistic = 0; statistic < statistics; ++statistic) {
    const io::Field& field = fields_.list[statistic];
    for (size_t column = 0; column < columns_; ++column) {
      const long double cell = at(column, statistic);
      put(names_[statistic], !field.long_integers.empty() ? json_number(field.long_integers[column])
                             : is_float(field.dtype)      ? json_number(static_cast<double>(cell))
                                                          : json_number(static_cast<Int128>(cell)));
    }
  }
  // The record's numbers end at 64 bits, so larger sums are also spelled out.
  for (const Int128 exact : fields_.list[sum].long_integers)
    put("exact_sum", fmt::to_string(exact));
  return result;
}

}  // namespace gpubatch::stats
