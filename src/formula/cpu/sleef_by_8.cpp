#include "formula/cpu/sleef.hpp"

#ifdef __x86_64__
#define GPUBATCH_WIDTH 8
GPUBATCH_DEFINE_SLEEF(sleef_function_by_8)
#endif
