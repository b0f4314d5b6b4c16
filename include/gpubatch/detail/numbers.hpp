#pragma once

#include "gpubatch/numbers.hpp"

namespace gpubatch::detail {

__extension__ using Int128 = __int128;

GPUBATCH_FN constexpr size_t round_up(size_t value, size_t multiple) {
  return ceil_div(value, multiple) * multiple;
}

}  // namespace gpubatch::detail
