#pragma once

#include <span>

#include "algorithms/stats/stats.hpp"
#include "core/json.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::stats {

/// The statistics of each column, for the record and for -o.
class Table {
 public:
  enum Statistic { count, nan_count, inf_count, min, max, sum, mean, variance, stddev, statistics };

  Table(const io::Source& input, bool per_column, std::span<const double> fractions);

  /// The cells in a row: the statistics, and then the quantiles.
  [[nodiscard]] size_t width() const { return names_.size(); }
  /// A sum of integers gets its type from its values, so this changes with fill().
  [[nodiscard]] engine::OutputSpec spec() const;

  void fill(const std::byte* summaries, size_t ddof);
  /// The columns of finite values whose sum or variance left the range of float64 on its way.
  [[nodiscard]] std::vector<size_t> out_of_range() const;
  void set(size_t column, size_t statistic, double value) {
    cells_.at(column * width() + statistic) = value;
  }

  void write(const io::OutputArray* output) const;
  /// The record's keys, but for the quantiles.
  [[nodiscard]] Json describe() const;

 private:
  template <class Wide>
  void fill_from(const Summary<Wide>* summaries, size_t ddof);
  [[nodiscard]] long double at(size_t column, size_t statistic) const {
    return cells_[column * width() + statistic];
  }

  const io::Source& input_;
  bool per_column_;
  size_t columns_;
  std::vector<std::string> names_;
  io::Fields fields_;
  std::vector<long double> cells_;  // A long double holds any 64-bit integer exactly.
};

}  // namespace gpubatch::stats
