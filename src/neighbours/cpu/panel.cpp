#include "neighbours/cpu/panel.hpp"

#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::neighbours {

void Panel::lay_out(Elements stored, std::span<const std::uint32_t> rows, Range columns) {
  for (size_t lane = 0; lane < rows.size(); ++lane) {
    convert(stored.from(rows[lane] * columns_ + columns.first), columns.count, values_.data());
    for (size_t i = 0; i < columns.count; ++i) rows_[i][lane] = values_[i];
  }
  if (metric_ != Metric::cosine) return;
  vectorised([&] {
    Distances squares = row_squares_;
    for (size_t i = 0; i < columns.count; ++i) {
#pragma omp simd
      for (size_t lane = 0; lane < width; ++lane) squares[lane] += rows_[i][lane] * rows_[i][lane];
    }
    row_squares_ = squares;
  });
}

template <Metric Kind>
void Panel::add_query(size_t query, size_t count) {
  vectorised([&] {
    Distances sums = sums_[query];
    double square = query_squares_[query];
    for (size_t i = 0; i < count; ++i) {
      const double value = values_[i];
#pragma omp simd
      for (size_t lane = 0; lane < width; ++lane) sums[lane] += term<Kind>(value, rows_[i][lane]);
      if constexpr (Kind == Metric::cosine) square += value * value;
    }
    sums_[query] = sums;
    query_squares_[query] = square;
  });
}

std::span<const Panel::Distances> Panel::measure(Elements stored_queries,
                                                 std::span<const std::uint32_t> queries,
                                                 Elements stored_rows,
                                                 std::span<const std::uint32_t> rows) {
  sums_.assign(queries.size(), {});
  query_squares_.assign(queries.size(), 0);
  row_squares_ = {};
  with_metric(metric_, [&]<Metric Kind>() {
    const Split slabs{{0, columns_}, depth};
    for (size_t slab = 0; slab < slabs.parts(); ++slab) {
      const Range columns = slabs[slab];
      lay_out(stored_rows, rows, columns);
      for (size_t i = 0; i < queries.size(); ++i) {
        convert(stored_queries.from(queries[i] * columns_ + columns.first), columns.count,
                values_.data());
        add_query<Kind>(i, columns.count);
      }
    }
    for (size_t i = 0; i < queries.size(); ++i) {
      for (size_t lane = 0; lane < rows.size(); ++lane)
        sums_[i][lane] = distance_from<Kind>(sums_[i][lane], query_squares_[i], row_squares_[lane]);
    }
  });
  return sums_;
}

}  // namespace gpubatch::neighbours
