#pragma once

#include <cfloat>
#include <cmath>

#include "core/arithmetic.hpp"

// What a distance is, to the last bit: one float64 term for each column, added from the first
// column to the last. Both back ends are built from these functions, and neither fuses them.
namespace gpubatch::neighbours {

enum class Metric { l2, cosine, dot };

/// Within these, no sum overflows, and no norm is lost to underflow.
inline constexpr size_t most_columns = size_t{1} << 20;
inline constexpr double largest_value = 1e150;
inline constexpr double smallest_row = 1e-150;  ///< under cosine, by its largest value

template <Metric Kind>
GPUBATCH_FN double term(double query, double row) {
  if constexpr (Kind == Metric::l2) return (query - row) * (query - row);
  return query * row;
}

/// From the sum of the terms, and under cosine those of the squares. A dot product is negated, so
/// that a smaller distance is always a better one.
template <Metric Kind>
GPUBATCH_FN double distance_from(double sum, double query_square, double row_square) {
  if constexpr (Kind == Metric::l2) return std::sqrt(sum);
  if constexpr (Kind == Metric::dot) return 0 - sum;
  // Every branch puts a row at exactly 0 from its copy.
  const double product = query_square * row_square;
  double norms = query_square;
  if (product >= DBL_MIN && product <= DBL_MAX) {
    norms = std::sqrt(product);
  } else if (query_square != row_square) {
    norms = std::sqrt(query_square) * std::sqrt(row_square);
  }
  return std::fmin(std::fmax(1 - sum / norms, 0.0), 2.0);
}

/// Between a distance and what users see, which for dot is the product itself. It goes both ways.
inline double as_reported(Metric metric, double value) {
  return metric == Metric::dot ? 0 - value : value;
}

/// Calls `function.operator()<Kind>()`.
template <class Function>
decltype(auto) with_metric(Metric metric, const Function& function) {
  if (metric == Metric::l2) return function.template operator()<Metric::l2>();
  if (metric == Metric::cosine) return function.template operator()<Metric::cosine>();
  return function.template operator()<Metric::dot>();
}

/// Why a row is refused. Work::fault holds it together with the element.
enum class Flaw { not_finite, too_large, zero_row, count };

GPUBATCH_FN constexpr size_t fault_at(size_t element, Flaw flaw) {
  return element * static_cast<size_t>(Flaw::count) + static_cast<size_t>(flaw);
}

GPUBATCH_FN inline bool is_acceptable(double value) { return std::fabs(value) <= largest_value; }

GPUBATCH_FN inline Flaw flaw_of(double value) {
  return std::fabs(value) <= DBL_MAX ? Flaw::too_large : Flaw::not_finite;
}

}  // namespace gpubatch::neighbours
