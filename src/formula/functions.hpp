#pragma once

// The functions that SLEEF computes on the CPU, each with its accuracy there, and CUDA on the GPU.
// clang-format off
#define GPUBATCH_FUNCTIONS(X) \
  X(exp, u10) X(exp2, u10) X(expm1, u10) X(log, u10) X(log2, u10) X(log10, u10) X(log1p, u10) \
  X(sin, u10) X(cos, u10) X(tan, u10) X(asin, u10) X(acos, u10) X(atan, u10) X(cbrt, u10) \
  X(sinh, u10) X(cosh, u10) X(tanh, u10) X(asinh, u10) X(acosh, u10) X(atanh, u10)
#define GPUBATCH_FUNCTIONS_OF_TWO(X) X(pow, u10) X(atan2, u10) X(hypot, u05)
#define GPUBATCH_ERROR_FUNCTIONS(X) X(erf, u10) X(erfc, u15)
// clang-format on
