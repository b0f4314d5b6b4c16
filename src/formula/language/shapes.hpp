#pragma once

#include "formula/language/call.hpp"

namespace gpubatch::formula {

/// NumPy's ravel(): the values that its mask keeps, as a vector.
Value flattened(const Call& call, const Value& value);

}  // namespace gpubatch::formula
