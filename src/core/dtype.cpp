#include "gpubatch/dtype.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/error.hpp"

namespace gpubatch {
namespace {

constexpr std::array<std::string_view, 12> dtype_names{"bool",   "int8",    "int16",   "int32",
                                                       "int64",  "uint8",   "uint16",  "uint32",
                                                       "uint64", "float16", "float32", "float64"};

}  // namespace

std::string_view name_of(DType dtype) { return dtype_names.at(static_cast<size_t>(dtype)); }

char kind_of(DType dtype) { return name_of(dtype).front(); }

size_t size_of(DType dtype) {
  return visit(dtype, [](auto element) { return sizeof(element); });
}

DType parse_dtype(std::string_view name) {
  const auto* found = std::find(dtype_names.begin(), dtype_names.end(), name);
  if (found == dtype_names.end()) {
    throw InputError(
        fmt::format("'{}' is not a type; choose from {}", name, fmt::join(dtype_names, ", ")));
  }
  return static_cast<DType>(found - dtype_names.begin());
}

DType result_type(DType a, DType b) {
  if (!is_float(a) && !is_float(b)) return DType::int64;
  // An integer asks for a float of twice its size.
  const auto float_bytes = [](DType dtype) { return size_of(dtype) * (is_float(dtype) ? 1 : 2); };
  const size_t bytes = std::max(float_bytes(a), float_bytes(b));
  if (bytes == 2) return DType::float16;
  return bytes == 4 ? DType::float32 : DType::float64;
}

}  // namespace gpubatch
