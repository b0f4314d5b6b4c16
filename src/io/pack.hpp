#pragma once

#include <nlohmann/json.hpp>

#include "io/array_file.hpp"

// Descriptions as bytes, for sending to other ranks. CBOR, because a path need not be UTF-8.

/// Lets pack() take a struct. Its fields go as a list, since there may be 100,000 of one struct.
#define GPUBATCH_PACKED(Type, ...)                                                            \
  inline void to_json(nlohmann::json& json, const Type& it) { json = std::tie(__VA_ARGS__); } \
  inline void from_json(const nlohmann::json& json, Type& it) {                               \
    size_t field = 0;                                                                         \
    std::apply([&](auto&... each) { (json.at(field++).get_to(each), ...); },                  \
               std::tie(__VA_ARGS__));                                                        \
  }

namespace gpubatch {

GPUBATCH_PACKED(Range, it.first, it.count)
inline void to_json(nlohmann::json& json, const Shape& shape) { json = shape.axes(); }
inline void from_json(const nlohmann::json& json, Shape& shape) {
  shape = Shape(json.get<std::vector<size_t>>());
}

namespace io {

template <class Value>
std::string pack(const Value& value) {
  std::string bytes;
  nlohmann::json::to_cbor(nlohmann::json(value), bytes);
  return bytes;
}

template <class Value>
Value unpack(std::string_view bytes) {
  return nlohmann::json::from_cbor(bytes).get<Value>();
}

}  // namespace io
}  // namespace gpubatch
