#pragma once

#include <string>
#include <string_view>

#include "core/arithmetic.hpp"
#include "gpubatch/shape.hpp"

namespace gpubatch {

/// Whether two shapes hold the same table, allowing for axes of length 1.
bool same_table(const Shape& left, const Shape& right);

/// Reads "60000x784".
Shape parse_shape(std::string_view text);
std::string to_string(const Shape& shape);

}  // namespace gpubatch
