#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "gpubatch/detail/request.hpp"
#include "gpubatch/error.hpp"

// The state of a loop, as the bytes that a checkpoint keeps.
namespace gpubatch::detail {

template <class T>
void pack_values(std::string& bytes, const T* values, size_t count) {
  static_assert(is_plain<T>, "a loop's state is plain values, and vectors of them");
  bytes.append(reinterpret_cast<const char*>(values), count * sizeof(T));
}

template <class T>
void pack_one(std::string& bytes, const T& value) {
  pack_values(bytes, &value, 1);
}

template <class T>
void pack_one(std::string& bytes, const std::vector<T>& values) {
  pack_one(bytes, values.size());
  pack_values(bytes, values.data(), values.size());
}

template <class... State>
std::string pack(const std::tuple<State&...>& state) {
  std::string bytes;
  std::apply([&](const auto&... parts) { (pack_one(bytes, parts), ...); }, state);
  return bytes;
}

inline void require_saved_state(bool fits) {
  if (!fits) throw InputError("the checkpoint holds the state of another loop");
}

template <class T>
void unpack_one(std::string_view& bytes, T& value) {
  require_saved_state(bytes.size() >= sizeof(T));
  std::memcpy(&value, bytes.data(), sizeof(T));
  bytes.remove_prefix(sizeof(T));
}

template <class T>
void unpack_one(std::string_view& bytes, std::vector<T>& values) {
  size_t count = 0;
  unpack_one(bytes, count);
  require_saved_state(count <= bytes.size() / sizeof(T));
  values.resize(count);
  for (T& value : values) unpack_one(bytes, value);
}

template <class... State>
void unpack(std::string_view bytes, const std::tuple<State&...>& state) {
  std::apply([&](auto&... parts) { (unpack_one(bytes, parts), ...); }, state);
  require_saved_state(bytes.empty());
}

}  // namespace gpubatch::detail
