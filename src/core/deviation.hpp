#pragma once

#include <type_traits>

#include "core/arithmetic.hpp"

namespace gpubatch {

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

}  // namespace gpubatch
