#pragma once

#include <cstddef>
#include <cstdint>

/// Marks a function that runs on the CPU and on the GPU.
#ifdef __CUDACC__
#define GPUBATCH_FN __host__ __device__
#else
#define GPUBATCH_FN
#endif

namespace gpubatch {

using std::size_t;
static_assert(sizeof(size_t) == 8, "sizes and counts are 64-bit throughout");

GPUBATCH_FN constexpr size_t ceil_div(size_t value, size_t divisor) {
  return value / divisor + (value % divisor != 0 ? 1 : 0);
}

struct Range {
  size_t first = 0;
  size_t count = 0;

  [[nodiscard]] GPUBATCH_FN constexpr size_t end() const { return first + count; }
  bool operator==(const Range&) const = default;
};

namespace detail {

__extension__ using Int128 = __int128;

GPUBATCH_FN constexpr size_t round_up(size_t value, size_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace detail
}  // namespace gpubatch
