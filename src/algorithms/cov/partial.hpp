#pragma once

#include "core/moments.hpp"

// The partial of `cov` and its merge, written once for host and GPU so that both give the same
// bits. It holds sums about a pivot near the mean, so a large mean cancels nothing.
namespace gpubatch::cov {

GPUBATCH_FN constexpr size_t triangle_size(size_t rows) { return rows * (rows + 1) / 2; }

/// `Number` is double or const double.
template <class Number>
class Partial {
 public:
  GPUBATCH_FN Partial(Number* numbers, size_t columns) : numbers_(numbers), columns_(columns) {}

  static constexpr size_t bytes(size_t columns) {
    return (1 + 2 * columns + triangle_size(columns)) * sizeof(double);
  }

  [[nodiscard]] GPUBATCH_FN Number& rows() const { return numbers_[0]; }
  [[nodiscard]] GPUBATCH_FN Number& pivot(size_t i) const { return numbers_[1 + i]; }
  /// Σ(xᵢ - pivotᵢ)
  [[nodiscard]] GPUBATCH_FN Number& deviations(size_t i) const {
    return numbers_[1 + columns_ + i];
  }
  /// Σ(xᵢ - pivotᵢ)(xⱼ - pivotⱼ), for j ≤ i
  [[nodiscard]] GPUBATCH_FN Number& products(size_t i, size_t j) const {
    return numbers_[1 + 2 * columns_ + triangle_size(i) + j];
  }
  /// One column's sums, with 0 for the squares, which are merged among the products.
  [[nodiscard]] GPUBATCH_FN Moments moments(size_t i) const {
    return {rows(), pivot(i), deviations(i), 0};
  }

 private:
  Number* numbers_;
  size_t columns_;
};

/// One column of one partial, moving to a new pivot.
struct Move {
  double shift;   ///< old pivot - new pivot
  double before;  ///< the sum of deviations about the old pivot
  double after;   ///< and about the new
};

/// One column of a merge, in which both partials move to the mean of all their rows.
struct ColumnMerge {
  double rows;
  double pivot;
  Move left;
  Move right;
};

GPUBATCH_FN inline ColumnMerge plan_merge(const Partial<double>& left,
                                          const Partial<const double>& right, size_t i) {
  const Moments a = left.moments(i);
  const Moments b = right.moments(i);
  const double rows = a.count + b.count;
  const double pivot = rows == 0 ? 0 : a.mean_with(b);
  const auto move = [pivot](const Moments& side) {
    return Move{side.pivot - pivot, side.deviations, side.about(pivot).deviations};
  };
  return {rows, pivot, move(a), move(b)};
}

GPUBATCH_FN inline double merge_products(double left, double right, const ColumnMerge& i,
                                         const ColumnMerge& j) {
  return (left + (i.left.shift * j.left.after + i.left.before * j.left.shift)) +
         (right + (i.right.shift * j.right.after + i.right.before * j.right.shift));
}

GPUBATCH_FN inline void merge_column(const Partial<double>& into, size_t i,
                                     const ColumnMerge& merge) {
  if (i == 0) into.rows() = merge.rows;
  into.pivot(i) = merge.pivot;
  into.deviations(i) = merge.left.after + merge.right.after;
}

}  // namespace gpubatch::cov
