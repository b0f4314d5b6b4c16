#pragma once

#include <optional>
#include <vector>

#include "core/arithmetic.hpp"
#include "core/rounding.hpp"
#include "gpubatch/detail/stored.hpp"

namespace gpubatch {

using detail::convert;
using detail::dtype_of;
using detail::Elements;
using detail::is_float_type;
using detail::value_of;
using detail::ValueOf;
using detail::visit;

/// Every type, in the order of DType.
const std::vector<DType>& all_dtypes();
/// NumPy's kind of the type: 'b', 'i', 'u' or 'f'.
char kind_of(DType dtype);

/// NumPy's type of that kind and size, so never bfloat16.
std::optional<DType> find_dtype(char kind, size_t bytes);
std::optional<DType> find_dtype(std::string_view name);
DType parse_dtype(std::string_view name);

/// The type that NumPy gives two arrays that are joined. bfloat16 with another is as float32 is.
DType common_type(DType a, DType b);
/// The type of a sum or product: int64 for integers, float32 for bfloat16, and else the common one.
DType result_type(DType a, DType b);

}  // namespace gpubatch
