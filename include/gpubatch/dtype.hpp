#pragma once

#include <cstdint>
#include <string_view>

#include "gpubatch/numbers.hpp"

namespace gpubatch {

enum class DType : std::uint8_t {
  // clang-format off
  boolean,
  int8, int16, int32, int64,
  uint8, uint16, uint32, uint64,
  float16, float32, float64, bfloat16
  // clang-format on
};

/// NumPy's name for the type.
std::string_view name_of(DType dtype);
size_t size_of(DType dtype);
bool is_float(DType dtype);

}  // namespace gpubatch
