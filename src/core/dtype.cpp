
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

#include "core/dtype.hpp"
#include "core/error.hpp"

namespace gpubatch {
namespace {

struct Traits {
  std::string_view name;
  char kind;
  size_t bytes;
};

constexpr std::array<Traits, 13> traits{{{"bool", 'b', 1},
                                         {"int8", 'i', 1},
                                         {"int16", 'i', 2},
                                         {"int32", 'i', 4},
                                         {"int64", 'i', 8},
                                         {"uint8", 'u', 1},
                                         {"uint16", 'u', 2},
                                         {"uint32", 'u', 4},
                                         {"uint64", 'u', 8},
                                         {"float16", 'f', 2},
                                         {"float32", 'f', 4},
                                         {"float64", 'f', 8},
                                         {"bfloat16", 'f', 2}}};

const Traits& traits_of(DType dtype) { return traits.at(static_cast<size_t>(dtype)); }

}  // namespace

const std::vector<DType>& all_dtypes() {
  static const std::vector<DType> all = [] {
    std::vector<DType> dtypes;
    for (size_t i = 0; i < traits.size(); ++i) dtypes.push_back(static_cast<DType>(i));
    return dtypes;
  }();
  return all;
}

std::string_view name_of(DType dtype) { return traits_of(dtype).name; }
char kind_of(DType dtype) { return traits_of(dtype).kind; }
bool is_float(DType dtype) { return kind_of(dtype) == 'f'; }

size_t size_of(DType dtype) { return traits_of(dtype).bytes; }

std::optional<DType> find_dtype(char kind, size_t bytes) {
  for (const DType dtype : all_dtypes()) {
    if (kind_of(dtype) == kind && size_of(dtype) == bytes) return dtype;
  }
  return std::nullopt;
}

std::optional<DType> find_dtype(std::string_view name) {
  for (const DType dtype : all_dtypes()) {
    if (name_of(dtype) == name) return dtype;
  }
  return std::nullopt;
}

DType parse_dtype(std::string_view name) {
  if (const auto dtype = find_dtype(name)) return *dtype;
  std::vector<std::string_view> names(traits.size());
  std::ranges::transform(traits, names.begin(), &Traits::name);
  throw InputError(fmt::format("'{}' is not a type; choose from {}", name, fmt::join(names, ", ")));
}

DType common_type(DType a, DType b) {
  if (a == b || b == DType::boolean) return a;
  if (a == DType::boolean) return b;
  const char kind = is_float(a) || is_float(b) ? 'f' : kind_of(a) == kind_of(b) ? kind_of(a) : 'i';
  // A number of another kind asks for twice its size.
  const auto bytes = [&](DType dtype) {
    return size_of(dtype) * (kind_of(dtype) == kind && dtype != DType::bfloat16 ? 1 : 2);
  };
  return find_dtype(kind, std::max(bytes(a), bytes(b))).value_or(DType::float64);
}

DType result_type(DType a, DType b) {
  if (!is_float(a) && !is_float(b)) return DType::int64;
  const DType common = common_type(a, b);
  return common == DType::bfloat16 ? DType::float32 : common;
}

}  // namespace gpubatch
