#include "formula/cpu/vector_math.hpp"

#include <array>

#include "core/simd.hpp"
#include "formula/cpu/sleef.hpp"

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

VectorFunction* widest_function(Op op) {
  const auto rank = [](Op it) { return static_cast<size_t>(it) - static_cast<size_t>(Op::exp); };
  const size_t number = op < Op::erf ? rank(op) : rank(Op::hypot) + 1 + rank(op) - rank(Op::erf);
#ifdef __x86_64__
  if (simd_level() == Simd::avx512) return sleef_function_by_8(number);
  if (simd_level() == Simd::avx2) return sleef_function_by_4(number);
#endif
  return sleef_function_by_2(number);
}

/// SLEEF overflows on the way to some results that float64 holds.
void mend_large_results(Op op, const Word* from, Word* to, size_t count) {
  if (op != Op::log1p && op != Op::sinh && op != Op::cosh && op != Op::asinh && op != Op::acosh)
    return;
  for (size_t i = 0; i < count; ++i) {
    const auto a = as<double>(from[i]);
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
  case Op::name: return apply_operation<operations::name>(a, b, to, count);
    GPUBATCH_OPERATIONS(GPUBATCH_OPERATION)
    GPUBATCH_ROUNDED_OPERATIONS(GPUBATCH_OPERATION)
    default: widest_function(op)(a, b, to, count);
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
