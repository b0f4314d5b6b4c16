#pragma once

#include "core/arithmetic.hpp"
#include "gpubatch/detail/philox.hpp"

namespace gpubatch {

using detail::philox;
using detail::PhiloxWords;

/// A number between 0 and 1, and neither of them.
GPUBATCH_FN inline double open_uniform(PhiloxWords words) {
  return (static_cast<double>(std::uint64_t{words.v[0]} << 20U | words.v[1] >> 12U) + 0.5) *
         0x1p-52;
}

}  // namespace gpubatch
