#pragma once

#include <cstring>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "gpubatch/detail/request.hpp"
#include "gpubatch/error.hpp"

// Loops that resume, and their state as the bytes that a checkpoint keeps.
namespace gpubatch::detail {

/// How far a loop has come.
struct Loop {
  size_t iterations = 0;
  bool goes_on = true;
  std::string state{};
};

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

/// Run::iterate on an Engine or a Runner. Unless `is_saved`, the state is never copied.
template <class Loops, class... State, class Step>
size_t iterate(Loops& loops, const std::tuple<State&...>& state, size_t most, const Step& step,
               bool is_saved) {
  Loop loop = loops.begin_loop(is_saved ? pack(state) : "");
  if (is_saved) unpack(loop.state, state);
  while (loop.goes_on && loop.iterations < most) {
    loop.goes_on = step(loop.iterations++);
    if (is_saved) loop.state = pack(state);
    loops.end_iteration(loop);
  }
  loops.end_loop();
  return loop.iterations;
}

}  // namespace gpubatch::detail
