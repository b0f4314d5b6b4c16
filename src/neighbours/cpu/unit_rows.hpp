#pragma once

#include "cpu/blas.hpp"
#include "neighbours/bound.hpp"
#include "neighbours/space.hpp"

namespace gpubatch::neighbours {

/// Rows as the CPU's filter takes them: centred, of unit length, and in float32.
class UnitRows {
 public:
  UnitRows(const Space& space, Arena& scratch, size_t capacity);

  /// Also checks the rows, and returns the first fault_at() in their array, or no_fault.
  [[nodiscard]] size_t prepare(const engine::Operand& stored, ThreadPool& threads);

  [[nodiscard]] const engine::Operand& stored() const { return stored_; }
  [[nodiscard]] cpu::MatrixView<const float> part(Range rows) const {
    return {units_ + rows.first * space_.columns, rows.count, space_.columns, space_.columns};
  }
  [[nodiscard]] const RowBound* bounds() const { return bounds_; }
  [[nodiscard]] double square(size_t row) const { return squares_[row]; }
  [[nodiscard]] QueryBound as_query(size_t row, double limit) const {
    return query_bound(space_.metric, space_.columns, squares_[row], limit);
  }

 private:
  size_t prepare_row(size_t row, std::span<double> values);

  const Space& space_;
  float* units_;
  double* squares_;
  RowBound* bounds_;
  engine::Operand stored_{};
};

}  // namespace gpubatch::neighbours
