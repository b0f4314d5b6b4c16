#pragma once

#include <optional>

#include "core/dtype.hpp"

namespace gpubatch::io {

/// Stores elements as another type, and gives the first that it cannot hold, if any. Floats round
/// to the nearest float. An integer must stay itself, unless it `may_round` to a float.
std::optional<size_t> cast(Elements from, size_t count, DType dtype, std::byte* to, bool may_round);

/// The element of `dtype` that is exactly `number`, in the low bytes of a word.
std::optional<std::uint64_t> exact_element(long double number, DType dtype);
/// For a float type, the nearest one.
std::optional<std::uint64_t> nearest_element(long double number, DType dtype);

}  // namespace gpubatch::io
