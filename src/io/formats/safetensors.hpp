#pragma once

#include <string>

#include "core/dtype.hpp"
#include "core/shape.hpp"

namespace gpubatch::io {

/// All that comes before the values, in a file of one tensor.
std::string safetensors_header(const std::string& name, DType dtype, const Shape& shape);

}  // namespace gpubatch::io
