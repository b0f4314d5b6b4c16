#pragma once

#include <cstddef>

#include "gpubatch/detail/stored.hpp"

namespace gpubatch::detail {

template <class Number>
inline constexpr bool is_vectorised =
    std::is_same_v<Number, float> || std::is_same_v<Number, double> ||
    std::is_same_v<Number, std::int64_t> || std::is_same_v<Number, Int128>;

/// Converts `count` stored elements with vector instructions: any to float or double, and
/// integers to int64 or Int128.
template <class Number>
void convert(Elements from, size_t count, Number* to);

}  // namespace gpubatch::detail
