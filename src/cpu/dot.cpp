#include "cpu/dot.hpp"

#include <array>

#include "core/convert.hpp"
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

template <class Number>
ProductSum<Number> dot(Elements a, Elements b, size_t count) {
  std::array<Number, block_size> wide_a;
  std::array<Number, block_size> wide_b;
  ProductSum<Number> sum;
  const Split blocks{{0, count}, block_size};
  for (size_t i = 0; i < blocks.parts(); ++i) {
    convert(a.from(blocks[i].first), blocks[i].count, wide_a.data());
    convert(b.from(blocks[i].first), blocks[i].count, wide_b.data());
    sum = sum + dot(wide_a.data(), wide_b.data(), blocks[i].count);
  }
  return sum;
}

template double dot_by_lanes(const double*, const double*, size_t);
template std::int64_t dot_by_lanes(const std::int64_t*, const std::int64_t*, size_t);
template ProductSum<double> dot(Elements, Elements, size_t);
template ProductSum<std::int64_t> dot(Elements, Elements, size_t);
template ProductSum<Int128> dot(Elements, Elements, size_t);

}  // namespace gpubatch::cpu
