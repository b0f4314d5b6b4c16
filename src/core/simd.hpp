#pragma once

#include "gpubatch/detail/simd.hpp"

namespace gpubatch {

using detail::Simd;
using detail::simd_level;
using detail::supported_simd;
using detail::vectorised;

/// While one lives, simd_level() is the baseline on every thread. That is other machine code for
/// each vectorised loop, which --verify holds the usual code against.
class BaselineSimd {
 public:
  BaselineSimd();
  BaselineSimd(const BaselineSimd&) = delete;
  BaselineSimd& operator=(const BaselineSimd&) = delete;
  ~BaselineSimd();
};

}  // namespace gpubatch
