#pragma once

#include <string>

#include "core/shape.hpp"
#include "gpubatch/dtype.hpp"

namespace gpubatch::io {

/// All that comes before the values, in a file of one tensor.
std::string safetensors_header(const std::string& name, DType dtype, const Shape& shape);

}  // namespace gpubatch::io
