#pragma once

#include <cstddef>
#include <cstring>

#include "formula/functions.hpp"

// Each width of SLEEF has a file of its own, which is compiled for that instruction set. A target
// attribute will not do: under it, Clang passes wide vectors on the stack, and SLEEF reads
// registers. Those files must emit no inline function, or the linker might use it on an older
// processor.
namespace gpubatch::formula {

/// Works on `count` doubles, rounded up to whole vectors. A function of one ignores `right`.
using VectorFunction = void(const void* left, const void* right, void* to, std::size_t count);

/// `number` counts through the lists of functions.hpp, in their order there.
VectorFunction* sleef_function_by_2(std::size_t number);
VectorFunction* sleef_function_by_4(std::size_t number);
VectorFunction* sleef_function_by_8(std::size_t number);

}  // namespace gpubatch::formula

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GPUBATCH_SLEEF_LOOP(width, name, accuracy, ...)                                      \
  extern "C" Reals Sleef_##name##d##width##_##accuracy(Reals __VA_OPT__(, Reals));           \
  static void name##_each(const void* left, [[maybe_unused]] const void* right, void* to,    \
                          std::size_t count) {                                               \
    for (std::size_t at = 0; at < count * sizeof(double); at += sizeof(Reals)) {             \
      Reals a;                                                                               \
      std::memcpy(&a, static_cast<const char*>(left) + at, sizeof(a));                       \
      __VA_OPT__(Reals b; std::memcpy(&b, static_cast<const char*>(right) + at, sizeof(b));) \
      a = Sleef_##name##d##width##_##accuracy(a __VA_OPT__(, b));                            \
      std::memcpy(static_cast<char*>(to) + at, &a, sizeof(a));                               \
    }                                                                                        \
  }
#define GPUBATCH_SLEEF_EXPAND(...) GPUBATCH_SLEEF_LOOP(__VA_ARGS__)
#define GPUBATCH_SLEEF_OF_ONE(name, accuracy) \
  GPUBATCH_SLEEF_EXPAND(GPUBATCH_WIDTH, name, accuracy, )
#define GPUBATCH_SLEEF_OF_TWO(name, accuracy) \
  GPUBATCH_SLEEF_EXPAND(GPUBATCH_WIDTH, name, accuracy, two)
#define GPUBATCH_SLEEF_CASE(name, accuracy) \
  if (number-- == 0) return name##_each;

/// Defines one of those, for the GPUBATCH_WIDTH of its file.
#define GPUBATCH_DEFINE_SLEEF(function)                                       \
  namespace gpubatch::formula {                                               \
  using Reals [[gnu::vector_size(GPUBATCH_WIDTH * sizeof(double))]] = double; \
  GPUBATCH_FUNCTIONS(GPUBATCH_SLEEF_OF_ONE)                                   \
  GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_SLEEF_OF_TWO)                            \
  GPUBATCH_ERROR_FUNCTIONS(GPUBATCH_SLEEF_OF_ONE)                             \
  VectorFunction* function(std::size_t number) {                              \
    GPUBATCH_FUNCTIONS(GPUBATCH_SLEEF_CASE)                                   \
    GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_SLEEF_CASE)                            \
    GPUBATCH_ERROR_FUNCTIONS(GPUBATCH_SLEEF_CASE)                             \
    return nullptr;                                                           \
  }                                                                           \
  }
// NOLINTEND(bugprone-macro-parentheses)
