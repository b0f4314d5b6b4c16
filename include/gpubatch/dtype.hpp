#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>
#include <vector>

#include "gpubatch/half.hpp"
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

/// Every type, in the order above.
const std::vector<DType>& all_dtypes();
/// NumPy's name for the type.
std::string_view name_of(DType dtype);
/// NumPy's kind of the type: 'b', 'i', 'u' or 'f'.
char kind_of(DType dtype);
size_t size_of(DType dtype);
inline bool is_float(DType dtype) { return kind_of(dtype) == 'f'; }

DType parse_dtype(std::string_view name);

/// The type that NumPy gives two arrays that are joined. bfloat16 with another is as float32 is.
DType common_type(DType a, DType b);
/// The type of a sum or product: int64 for integers, float32 for bfloat16, and else the common one.
DType result_type(DType a, DType b);

/// A stored truth value. Unlike in a C++ bool, every byte is a valid one.
struct Bool {
  std::uint8_t byte;
};

// One switch for host and device, since CUDA lets no template serve lambdas of both.
// clang-format off
#define GPUBATCH_VISIT(dtype, function) \
  switch (dtype) { \
    case DType::boolean: return (function)(Bool{}); \
    case DType::int8: return (function)(std::int8_t{}); \
    case DType::int16: return (function)(std::int16_t{}); \
    case DType::int32: return (function)(std::int32_t{}); \
    case DType::int64: return (function)(std::int64_t{}); \
    case DType::uint8: return (function)(std::uint8_t{}); \
    case DType::uint16: return (function)(std::uint16_t{}); \
    case DType::uint32: return (function)(std::uint32_t{}); \
    case DType::uint64: return (function)(std::uint64_t{}); \
    case DType::float16: return (function)(Half{}); \
    case DType::bfloat16: return (function)(BFloat16{}); \
    case DType::float32: return (function)(float{}); \
    case DType::float64: break; \
  } \
  return (function)(double{})
// clang-format on

/// Calls `function` with a value of the C++ type that stores `dtype`.
template <class Function>
decltype(auto) visit(DType dtype, Function&& function) {
  GPUBATCH_VISIT(dtype, function);
}

/// The inverse of visit.
template <class Stored>
GPUBATCH_FN constexpr DType dtype_of() {
  if constexpr (std::is_same_v<Stored, Bool> || std::is_same_v<Stored, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<Stored, Half>) {
    return DType::float16;
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return DType::bfloat16;
  } else if constexpr (std::is_same_v<Stored, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<Stored, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<Stored> && sizeof(Stored) <= 8, "no file holds this type");
    constexpr bool is_signed = std::is_signed_v<Stored>;
    if (sizeof(Stored) == 1) return is_signed ? DType::int8 : DType::uint8;
    if (sizeof(Stored) == 2) return is_signed ? DType::int16 : DType::uint16;
    if (sizeof(Stored) == 4) return is_signed ? DType::int32 : DType::uint32;
    return is_signed ? DType::int64 : DType::uint64;
  }
}

/// The number that a stored element stands for, in a type that C++ can compute with.
template <class Stored>
GPUBATCH_FN auto value_of(Stored element) {
  if constexpr (std::is_same_v<Stored, Half> || std::is_same_v<Stored, BFloat16>) {
    return to_float(element);
  } else if constexpr (std::is_same_v<Stored, Bool>) {
    return static_cast<std::uint8_t>(element.byte != 0);
  } else {
    return element;
  }
}

/// The inverse of value_of.
template <class Stored, class Number>
GPUBATCH_FN Stored stored_as(Number number) {
  if constexpr (std::is_same_v<Stored, Half>) {
    return to_half(sticky_float(number));
  } else if constexpr (std::is_same_v<Stored, BFloat16>) {
    return to_bfloat16(sticky_float(number));
  } else if constexpr (std::is_same_v<Stored, Bool>) {
    return {static_cast<std::uint8_t>(number != 0)};
  } else {
    return static_cast<Stored>(number);
  }
}

template <class Stored>
using ValueOf = decltype(value_of(Stored{}));

template <class Stored>
inline constexpr bool is_float_type = std::is_floating_point_v<ValueOf<Stored>>;

/// Stored elements whose type is known only at run time.
struct Elements {
  DType dtype = DType::uint8;
  const std::byte* data = nullptr;

  template <class Stored>
  [[nodiscard]] GPUBATCH_FN const Stored* as() const {
    return reinterpret_cast<const Stored*>(data);
  }

  [[nodiscard]] Elements from(size_t index) const { return {dtype, data + index * size_of(dtype)}; }

  template <class Number>
  [[nodiscard]] GPUBATCH_FN Number at(size_t index) const {
    const auto get = [&]<class Stored>(Stored) {
      return static_cast<Number>(value_of(as<Stored>()[index]));
    };
    switch (dtype) {
      case DType::boolean: return get(Bool{});
      case DType::int8: return get(std::int8_t{});
      case DType::int16: return get(std::int16_t{});
      case DType::int32: return get(std::int32_t{});
      case DType::int64: return get(std::int64_t{});
      case DType::uint8: return get(std::uint8_t{});
      case DType::uint16: return get(std::uint16_t{});
      case DType::uint32: return get(std::uint32_t{});
      case DType::uint64: return get(std::uint64_t{});
      default: break;
    }
    if constexpr (std::is_floating_point_v<Number>) {
      if (dtype == DType::float16) return get(Half{});
      if (dtype == DType::bfloat16) return get(BFloat16{});
      return dtype == DType::float32 ? get(float{}) : get(double{});
    } else {
      return 0;  // floats are never read as integers
    }
  }
};

/// Stores into an array of a type that result_type gives.
template <class Number>
GPUBATCH_FN void store_result(DType dtype, std::byte* array, size_t index, Number value) {
  const auto put = [&]<class Stored>(Stored) {
    reinterpret_cast<Stored*>(array)[index] = stored_as<Stored>(value);
  };
  if (dtype == DType::float16) put(Half{});
  if (dtype == DType::float32) put(float{});
  if (dtype == DType::float64) put(double{});
  if (dtype == DType::int64) put(std::int64_t{});
}

}  // namespace gpubatch
