#pragma once

#include "gpubatch/detail/simd.hpp"

namespace gpubatch {

using detail::Simd;
using detail::simd_level;
using detail::supported_simd;
using detail::vectorised;

}  // namespace gpubatch
