#pragma once

#include "gpubatch/numbers.hpp"

namespace gpubatch {

using detail::Int128;
using detail::round_up;
__extension__ using Uint128 = unsigned __int128;

inline constexpr size_t kib = size_t{1} << 10;
inline constexpr size_t mib = size_t{1} << 20;
inline constexpr size_t gib = size_t{1} << 30;

/// A range cut into parts of one size; only the last may be shorter.
struct Split {
  Range whole;
  size_t part_size = 1;

  [[nodiscard]] constexpr size_t parts() const { return ceil_div(whole.count, part_size); }

  constexpr Range operator[](size_t part) const {
    const size_t offset = part * part_size;
    const size_t left = whole.count - offset;
    return {whole.first + offset, left < part_size ? left : part_size};
  }
};

/// Share number `index` when `whole` is dealt out as evenly as possible, the longer shares first.
constexpr Range even_share(Range whole, size_t shares, size_t index) {
  const size_t size = whole.count / shares;
  const size_t longer = whole.count % shares;
  return {whole.first + index * size + (index < longer ? index : longer),
          size + (index < longer ? 1 : 0)};
}

}  // namespace gpubatch
