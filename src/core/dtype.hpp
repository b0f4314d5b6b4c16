#pragma once

#include <optional>

#include "gpubatch/dtype.hpp"

namespace gpubatch {

/// NumPy's type of that kind and size, so never bfloat16.
std::optional<DType> find_dtype(char kind, size_t bytes);
std::optional<DType> find_dtype(std::string_view name);

}  // namespace gpubatch
