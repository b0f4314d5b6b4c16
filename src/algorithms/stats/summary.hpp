#pragma once

#include <cmath>
#include <cstdint>
#include <type_traits>

#include "core/dtype.hpp"
#include "core/moments.hpp"

namespace gpubatch::stats {

/// All that is known of one column. `Wide` is double, or Int128 so that integers stay exact.
template <class Wide>
struct Summary {
  Wide min = 0;
  Wide max = 0;
  Wide sum = 0;
  Moments finite{};
  size_t count = 0;  // NaN is left out.
  size_t nans = 0;
  size_t infinities = 0;

  GPUBATCH_FN friend Summary operator+(const Summary& a, const Summary& b) {
    return {b.count == 0 || (a.count > 0 && a.min <= b.min) ? a.min : b.min,
            b.count == 0 || (a.count > 0 && a.max >= b.max) ? a.max : b.max,
            a.sum + b.sum,
            a.finite + b.finite,
            a.count + b.count,
            a.nans + b.nans,
            a.infinities + b.infinities};
  }
};

template <class Stored>
using SummaryOf = Summary<std::conditional_t<is_float_type<Stored>, double, Int128>>;

/// Holds the sum of up to 2³¹ values.
template <class Value>
using RunSum = std::conditional_t<std::is_floating_point_v<Value>, double,
                                  std::conditional_t<sizeof(Value) == 8, Int128, std::int64_t>>;

/// Summarises a short run of values, one at a time. The first finite one is the pivot, so even an
/// outlier there costs no more accuracy than the run is long.
template <class Stored>
class RunAccumulator {
  using Value = ValueOf<Stored>;

 public:
  GPUBATCH_FN void add(Stored element) {
    const Value value = value_of(element);
    if constexpr (is_float_type<Stored>) {
      if (!std::isfinite(value)) return add_non_finite(value);
    }
    if (count_ == 0) start_at(element);
    add_unchecked(element);
  }

  GPUBATCH_FN void start_at(Stored first) {
    min_ = max_ = value_of(first);
    pivot_ = static_cast<double>(min_);
  }

  /// Call start_at() first. It has no branch, and gives the bits of add() as long as is_sound().
  GPUBATCH_FN void add_unchecked(Stored element) {
    const Value value = value_of(element);
    ++count_;
    min_ = value < min_ ? value : min_;
    max_ = value > max_ ? value : max_;
    sum_ += value;
    const double offset = deviation(value, pivot_);
    deviations_ += offset;
    squares_ += offset * offset;
  }

  [[nodiscard]] GPUBATCH_FN bool is_sound() const { return std::isfinite(squares_); }

  [[nodiscard]] GPUBATCH_FN SummaryOf<Stored> summary() const {
    const Moments finite{static_cast<double>(count_), pivot_, deviations_, squares_};
    SummaryOf<Stored> summary{min_, max_, sum_, finite, count_, nans_};
    if constexpr (is_float_type<Stored>) {
      constexpr double inf = HUGE_VAL;
      if (highs_ > 0) summary = summary + Summary<double>{inf, inf, inf, {}, highs_, 0, highs_};
      if (lows_ > 0) summary = summary + Summary<double>{-inf, -inf, -inf, {}, lows_, 0, lows_};
    }
    return summary;
  }

 private:
  GPUBATCH_FN void add_non_finite(Value value) {
    nans_ += std::isnan(value) ? 1U : 0U;
    highs_ += value > 0 ? 1U : 0U;
    lows_ += value < 0 ? 1U : 0U;
  }

  Value min_ = 0;
  Value max_ = 0;
  RunSum<Value> sum_ = 0;
  double pivot_ = 0;
  double deviations_ = 0;
  double squares_ = 0;
  std::uint32_t count_ = 0;
  std::uint32_t nans_ = 0;
  std::uint32_t highs_ = 0;
  std::uint32_t lows_ = 0;
};

}  // namespace gpubatch::stats
