// The sums behind means and variances. NVRTC compiles this text too, and has no headers.

#ifndef __CUDACC_RTC__
#pragma once

#include <type_traits>

#include "core/arithmetic.hpp"
#endif

namespace gpubatch {

/// Sums about a pivot near the mean, which keeps the variance from cancelling. Zeros are the state
/// of no values. Checkpoints hold these, so the order of each operation is fixed.
struct Moments {
  double count;
  double pivot;
  double deviations;  // Σ(x - pivot)
  double squares;     // Σ(x - pivot)²

  [[nodiscard]] GPUBATCH_FN Moments about(double new_pivot) const {
    const double shift = pivot - new_pivot;
    return {count, new_pivot, deviations + count * shift,
            squares + shift * (2 * deviations + count * shift)};
  }

  /// The mean of the values of both, of which there must be some.
  [[nodiscard]] GPUBATCH_FN double mean_with(const Moments& other) const {
    return pivot + ((other.pivot - pivot) * other.count + deviations + other.deviations) /
                       (count + other.count);
  }

  /// The values of both, about a new pivot.
  [[nodiscard]] GPUBATCH_FN Moments merged(const Moments& other, double new_pivot) const {
    const Moments left = about(new_pivot);
    const Moments right = other.about(new_pivot);
    return {count + other.count, new_pivot, left.deviations + right.deviations,
            left.squares + right.squares};
  }

  GPUBATCH_FN friend Moments operator+(const Moments& a, const Moments& b) {
    if (a.count == 0) return b;
    if (b.count == 0) return a;
    return a.merged(b, a.mean_with(b));
  }

  /// Σ(x - mean)², which is never below 0.
  [[nodiscard]] GPUBATCH_FN double central_squares() const {
    const double sum = count == 0 ? 0 : squares - deviations * (deviations / count);
    return sum < 0 ? 0.0 : sum;
  }
};

#ifndef __CUDACC_RTC__
/// value - pivot. A 64-bit integer keeps the bits that a double would lose, or the spread of large
/// values such as timestamps would round away.
template <class Value>
GPUBATCH_FN double deviation(Value value, double pivot) {
  if constexpr (std::is_integral_v<Value> && sizeof(Value) == 8) {
    // Both parts are exact in a double, and so is what their sum loses.
    const auto low = static_cast<double>(value % 2048);
    const auto high = static_cast<double>(value - value % 2048);
    const double rounded = high + low;
    return (rounded - pivot) + ((high - rounded) + low);
  } else {
    return static_cast<double>(value) - pivot;
  }
}
#endif

}  // namespace gpubatch
