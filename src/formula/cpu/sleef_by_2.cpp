#include "formula/cpu/sleef.hpp"

#define GPUBATCH_WIDTH 2
GPUBATCH_DEFINE_SLEEF(sleef_function_by_2)
