#include "core/simd.hpp"

#include <algorithm>
#include <atomic>

#include "core/environment.hpp"
#include "core/error.hpp"

namespace gpubatch::detail {
namespace {

std::atomic<int> baseline_scopes = 0;

Simd permitted_simd() {
  const auto limit = environment("GPUBATCH_SIMD");
  if (!limit) return Simd::avx512;
  for (const Simd level : {Simd::baseline, Simd::avx2, Simd::avx512}) {
    if (*limit == name_of(level)) return level;
  }
  throw InputError("GPUBATCH_SIMD is '" + *limit + "'; choose from baseline, avx2, avx512");
}

}  // namespace

Simd supported_simd() {
#ifdef __x86_64__
  __builtin_cpu_init();  // for callers that run before main
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("bmi2")) return Simd::baseline;
  const bool avx512 = __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                      __builtin_cpu_supports("avx512vl");
  return avx512 ? Simd::avx512 : Simd::avx2;
#else
  return Simd::baseline;
#endif
}

Simd simd_level() {
  static const Simd level = std::min(supported_simd(), permitted_simd());
  return baseline_scopes > 0 ? Simd::baseline : level;
}

std::string_view name_of(Simd level) {
  if (level == Simd::baseline) return "baseline";
  return level == Simd::avx2 ? "avx2" : "avx512";
}

}  // namespace gpubatch::detail

namespace gpubatch {

BaselineSimd::BaselineSimd() { ++detail::baseline_scopes; }
BaselineSimd::~BaselineSimd() { --detail::baseline_scopes; }

}  // namespace gpubatch
