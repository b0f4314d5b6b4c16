#include "cpu/vectors.hpp"

#include <array>

#include "core/simd.hpp"

namespace gpubatch::cpu {

template <class Number>
Number dot_by_lanes(const Number* a, const Number* b, size_t count) {
  return vectorised([=] {
    std::array<Number, dot_lanes> sums{};
    for (size_t i = 0; i < count; i += dot_lanes) {
#pragma omp simd
      for (size_t lane = 0; lane < dot_lanes; ++lane) sums[lane] += a[i + lane] * b[i + lane];
    }
    Number total = 0;
    for (const Number part : sums) total += part;
    return total;
  });
}

template double dot_by_lanes(const double*, const double*, size_t);
template std::int64_t dot_by_lanes(const std::int64_t*, const std::int64_t*, size_t);

}  // namespace gpubatch::cpu
