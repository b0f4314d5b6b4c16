#pragma once

#include "neighbours/metric.hpp"

// The filter. Rows are centred, scaled to unit length and rounded. A pair whose rounded product is
// below its threshold is beyond its query's limit. docs/knn.md has the proof.
namespace gpubatch::neighbours {

/// How far a computed product of two rounded rows can be from that of the rows themselves.
inline float float16_error(size_t columns) {
  const auto d = static_cast<double>(columns);
  const double rounding = 0x1p-11 + 0x1p-24 + 0x1p-25 * std::sqrt(d);
  return static_cast<float>(1.01 * (2 * rounding + d * 0x1p-22) + 0x1p-20);
}

inline float float32_error(size_t columns) {
  return static_cast<float>(static_cast<double>(columns + 8) * 0x1p-23);
}

struct alignas(8) RowBound {
  float inverse_norm;
  float offset;
};

struct alignas(8) QueryBound {
  float inverse_norm;
  float offset;

  [[nodiscard]] GPUBATCH_FN bool is_closed() const { return offset == HUGE_VALF; }
};

/// What a centred row with this sum of squares is divided by.
GPUBATCH_FN inline double norm_of(double square) { return std::fmax(std::sqrt(square), 0x1p-100); }

/// NaN for a row too long for float32, which makes all its pairs pass.
GPUBATCH_FN inline float inverse_of(double norm) {
  return norm > 0x1p100 ? NAN : static_cast<float>(1 / norm);
}

/// Lower by more than float32 arithmetic can raise it again.
GPUBATCH_FN inline float lowered(double value) {
  return static_cast<float>(value * (value < 0 ? 1 + 0x1p-20 : 1 - 0x1p-20));
}

GPUBATCH_FN inline RowBound row_bound(Metric metric, double square) {
  const double norm = norm_of(square);
  return {inverse_of(norm), metric == Metric::dot ? 0 : lowered(square / 2 / norm)};
}

/// A limit of −∞ closes the query.
GPUBATCH_FN inline QueryBound query_bound(Metric metric, size_t columns, double square,
                                          double limit) {
  if (limit == -HUGE_VAL) return {0, HUGE_VALF};
  const double norm = norm_of(square);
  if (metric == Metric::dot) return {inverse_of(norm), std::fmin(lowered(-limit / norm), FLT_MAX)};
  const double reach = metric == Metric::l2
                           ? limit * limit
                           : 2 * (limit + static_cast<double>(columns + 16) * 0x1p-49);
  const double floor = (square * (1 - 0x1p-30) - reach * (1 + 0x1p-30)) / 2;
  return {inverse_of(norm), std::fmin(lowered(floor / norm), FLT_MAX)};
}

GPUBATCH_FN inline float threshold(QueryBound query, RowBound row, float error) {
#ifdef __CUDA_ARCH__
  return fmaf(query.inverse_norm, row.offset, fmaf(query.offset, row.inverse_norm, -error));
#else
  return query.inverse_norm * row.offset + (query.offset * row.inverse_norm - error);
#endif
}

/// True also where anything is NaN.
GPUBATCH_FN inline bool passes(float product, QueryBound query, RowBound row, float error) {
  return !(product < threshold(query, row, error));
}

}  // namespace gpubatch::neighbours
