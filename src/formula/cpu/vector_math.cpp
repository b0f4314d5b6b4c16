#include "formula/cpu/vector_math.hpp"

#include <array>

#include "core/simd.hpp"

// SLEEF's header declares only the widths that the whole file is compiled for.
// NOLINTBEGIN(bugprone-macro-parentheses)
using Reals2 [[gnu::vector_size(16)]] = double;
#define GPUBATCH_AT_WIDTH(width, target, name, accuracy, ...)                                     \
  extern "C" {                                                                                    \
  target Reals##width Sleef_##name##d##width##_##accuracy(Reals##width __VA_OPT__(,               \
                                                                                  Reals##width)); \
  }                                                                                               \
  target static void name##_by_##width(const void* left, [[maybe_unused]] const void* right,      \
                                       void* to, size_t count) {                                  \
    for (size_t at = 0; at < count * sizeof(double); at += sizeof(Reals##width)) {                \
      Reals##width a;                                                                             \
      std::memcpy(&a, static_cast<const char*>(left) + at, sizeof(a));                            \
      __VA_OPT__(Reals##width b;                                                                  \
                 std::memcpy(&b, static_cast<const char*>(right) + at, sizeof(b));)               \
      a = Sleef_##name##d##width##_##accuracy(a __VA_OPT__(, b));                                 \
      std::memcpy(static_cast<char*>(to) + at, &a, sizeof(a));                                    \
    }                                                                                             \
  }

#ifdef __x86_64__
using Reals4 [[gnu::vector_size(32)]] = double;
using Reals8 [[gnu::vector_size(64)]] = double;
#define GPUBATCH_AT_ALL_WIDTHS(...)                          \
  GPUBATCH_AT_WIDTH(2, , __VA_ARGS__)                        \
  GPUBATCH_AT_WIDTH(4, [[gnu::target("avx2")]], __VA_ARGS__) \
  GPUBATCH_AT_WIDTH(8, [[gnu::target("avx512f")]], __VA_ARGS__)
#define GPUBATCH_WIDEST(name)                 \
  (simd_level() == Simd::avx512 ? name##_by_8 \
   : simd_level() == Simd::avx2 ? name##_by_4 \
                                : name##_by_2)
#else
#define GPUBATCH_AT_ALL_WIDTHS(...) GPUBATCH_AT_WIDTH(2, , __VA_ARGS__)
#define GPUBATCH_WIDEST(name) name##_by_2
#endif
// NOLINTEND(bugprone-macro-parentheses)

#define GPUBATCH_OF_ONE(name, accuracy) GPUBATCH_AT_ALL_WIDTHS(name, accuracy, )
#define GPUBATCH_OF_TWO(name, accuracy) GPUBATCH_AT_ALL_WIDTHS(name, accuracy, two)
GPUBATCH_FUNCTIONS(GPUBATCH_OF_ONE)
GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_OF_TWO)

namespace gpubatch::formula {
namespace {

template <class Operation>
std::optional<size_t> apply_operation(const Word* __restrict a, const Word* __restrict b,
                                      Word* __restrict to, size_t count) {
  const bool any_fails = vectorised([=] {
    Word failures = 0;
#pragma omp simd reduction(| : failures)
    for (size_t i = 0; i < count; ++i) {
      to[i] = Operation::apply(a[i], b[i]);
      failures |= Operation::fails(a[i], b[i]) ? 1U : 0U;
    }
    return failures != 0;
  });
  for (size_t i = 0; any_fails && i < count; ++i) {
    if (Operation::fails(a[i], b[i])) return i;
  }
  return std::nullopt;
}

/// SLEEF overflows on the way to some results that float64 holds.
void mend_large_results(Op op, const Word* from, Word* to, size_t count) {
  if (op != Op::log1p && op != Op::sinh && op != Op::cosh && op != Op::asinh && op != Op::acosh)
    return;
  for (size_t i = 0; i < count; ++i) {
    const auto a = as<Real>(from[i]);
    if (!(std::abs(a) > 700)) continue;
    if (op == Op::sinh || op == Op::cosh)
      to[i] = as<Word>(op == Op::sinh ? std::sinh(a) : std::cosh(a));
    if (op == Op::log1p && a > 1e150) to[i] = as<Word>(std::log1p(a));
    if ((op == Op::asinh || op == Op::acosh) && std::abs(a) > 1e150)
      to[i] = as<Word>(op == Op::asinh ? std::asinh(a) : std::acosh(a));
  }
}

}  // namespace

std::optional<size_t> apply_each(Op op, const Word* a, const Word* b, Word* to, size_t count) {
  switch (op) {
#define GPUBATCH_OPERATION(name, ...) \
  case Op::name:                      \
    return apply_operation<operations::name>(a, b, to, count);
#define GPUBATCH_FUNCTION(name, accuracy) \
  case Op::name: GPUBATCH_WIDEST(name)(a, b, to, count); break;
    GPUBATCH_OPERATIONS(GPUBATCH_OPERATION)
    GPUBATCH_FUNCTIONS(GPUBATCH_FUNCTION)
    GPUBATCH_FUNCTIONS_OF_TWO(GPUBATCH_FUNCTION)
  }
  mend_large_results(op, a, to, count);
  return std::nullopt;
}

std::optional<Word> apply_once(Op op, Word a, Word b) {
  const std::array<Word, widest_vector> left{a};
  const std::array<Word, widest_vector> right{b};
  std::array<Word, widest_vector> result{};
  return apply_each(op, left.data(), right.data(), result.data(), 1) ? std::nullopt
                                                                     : std::optional(result[0]);
}

}  // namespace gpubatch::formula
