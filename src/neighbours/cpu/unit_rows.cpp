#include "neighbours/cpu/unit_rows.hpp"

#include <algorithm>

#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::neighbours {
namespace {

/// In any order, since only the filter sees it.
double sum_of_squares(const double* values, size_t count) {
  double sum = 0;
#pragma omp simd reduction(+ : sum) simdlen(16)
  for (size_t i = 0; i < count; ++i) sum += values[i] * values[i];
  return sum;
}

}  // namespace

UnitRows::UnitRows(const Space& space, Arena& scratch, size_t capacity)
    : space_(space),
      units_(scratch.take<float>(capacity * space.columns)),
      squares_(scratch.take<double>(capacity)),
      bounds_(scratch.take<RowBound>(capacity)) {}

size_t UnitRows::prepare(const engine::Operand& stored, ThreadPool& threads) {
  stored_ = stored;
  const size_t shares = std::min(threads.size(), ceil_div(stored.size(), 32 * kib));
  std::vector<size_t> faults(shares, engine::no_fault);
  threads.for_each(shares, [&](size_t share, size_t) {
    std::vector<double> values(space_.columns);
    const Range rows = even_share({0, stored.rows}, shares, share);
    for (size_t row = rows.first; row < rows.end(); ++row)
      faults[share] = std::min(faults[share], prepare_row(row, values));
  });
  const size_t fault = std::ranges::min(faults);
  return fault == engine::no_fault ? fault : fault + fault_at(stored.first, {});
}

/// Returns its fault, if it has one.
size_t UnitRows::prepare_row(size_t row, std::span<double> values) {
  const size_t columns = values.size();
  const size_t first = row * columns;
  convert(stored_.from(first), columns, values.data());
  return vectorised([&] {
    size_t fault = engine::no_fault;
    const double raw_square = sum_of_squares(values.data(), columns);
    if (!(raw_square < largest_value)) {
      const auto bad = std::ranges::find_if_not(values, is_acceptable);
      if (bad != values.end())
        fault = fault_at(first + static_cast<size_t>(bad - values.begin()), flaw_of(*bad));
    }
    const bool is_cosine = space_.metric == Metric::cosine;
    if (is_cosine &&
        std::ranges::all_of(values, [](double x) { return std::abs(x) < smallest_row; }))
      fault = fault_at(first, Flaw::zero_row);

    const double to_direction = is_cosine ? 1 / std::sqrt(raw_square) : 1;
    const double* centre = space_.centre.data();
    double* centred = values.data();
#pragma omp simd
    for (size_t i = 0; i < columns; ++i) centred[i] = centred[i] * to_direction - centre[i];
    squares_[row] = sum_of_squares(centred, columns);
    bounds_[row] = row_bound(space_.metric, squares_[row]);
    const double scale = 1 / norm_of(squares_[row]);
    float* unit = units_ + first;
#pragma omp simd
    for (size_t i = 0; i < columns; ++i) unit[i] = static_cast<float>(centred[i] * scale);
    return fault;
  });
}

}  // namespace gpubatch::neighbours
