#include "cpu/strips.hpp"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>

#include "core/error.hpp"
#include "core/simd.hpp"

namespace gpubatch::cpu {
namespace {

// A block of 8×24 sums fills 24 of the 32 registers.
constexpr size_t lanes = 8;
constexpr size_t vectors = 3;
constexpr size_t strip_width = vectors * lanes;
// With 512 rows, a thread's tile reads 768 KiB of strips again and again, from its L2 cache.
constexpr size_t tile_width = 8 * strip_width;

struct Strips {
  double* values;
  size_t rows;

  [[nodiscard]] double* at(size_t row, size_t column) const {
    return values + (column / strip_width * rows + row) * strip_width + column % strip_width;
  }
};

void pack(MatrixView<const double> x, Range columns, const Strips& strips) {
  for (size_t row = 0; row < x.rows; ++row) {
    const double* from = x.data + row * x.stride;
    for (size_t first = columns.first; first < columns.end(); first += strip_width) {
      const size_t count = std::min(strip_width, x.columns - first);
      std::fill_n(std::copy_n(from + first, count, strips.at(row, first)), strip_width - count, 0);
    }
  }
}

#ifdef __x86_64__
/// Adds to the triangle a block of its `rows`, which is a strip wide from its column `left`.
[[gnu::target("avx512f")]] void add_block(const Strips& strips, Range rows, size_t left,
                                          double* triangle) {
  __m512d sums[lanes][vectors] = {};  // NOLINT(modernize-avoid-c-arrays): std::array drops its type
  const double* down = strips.at(0, rows.first);
  const double* across = strips.at(0, left);
  for (size_t depth = strips.rows; depth > 0; --depth, down += strip_width, across += strip_width) {
#pragma GCC unroll 24
    for (size_t n = 0; n < lanes * vectors; ++n) {
      __m512d& sum = sums[n / vectors][n % vectors];
      sum = _mm512_fmadd_pd(_mm512_set1_pd(down[n / vectors]),
                            _mm512_loadu_pd(across + n % vectors * lanes), sum);
    }
  }
#pragma GCC unroll 24
  for (size_t n = 0; n < lanes * vectors; ++n) {
    const size_t i = rows.first + n / vectors;
    const size_t j = left + n % vectors * lanes;
    if (i >= rows.end() || j > i) continue;
    const auto mask = static_cast<__mmask8>((1U << std::min(lanes, i + 1 - j)) - 1);
    double* place = triangle + i * (i + 1) / 2 + j;
    _mm512_mask_storeu_pd(place, mask,
                          _mm512_maskz_loadu_pd(mask, place) + sums[n / vectors][n % vectors]);
  }
}
#else
void add_block(const Strips&, Range, size_t, double*) { throw Error("strips need AVX-512"); }
#endif

void add_tile(const Strips& strips, Range down, Range across, double* triangle) {
  for (size_t top = down.first; top < down.end(); top += strip_width) {
    const size_t bottom = std::min(top + strip_width, down.end());
    for (size_t j = across.first; j < std::min(across.end(), bottom); j += strip_width) {
      for (size_t i = top; i < bottom; i += lanes)
        add_block(strips, {i, std::min(lanes, bottom - i)}, j, triangle);
    }
  }
}

}  // namespace

bool suits_strips(size_t rows, size_t columns) {
  return simd_level() == Simd::avx512 && size_of_strips(rows, columns) <= columns * columns &&
         columns > tile_edge;
}

size_t size_of_strips(size_t rows, size_t columns) { return rows * round_up(columns, strip_width); }

void add_gram_by_strips(MatrixView<const double> x, double* strips, double* triangle,
                        ThreadPool& threads) {
  const Strips packed{strips, x.rows};
  const Split tiles{{0, x.columns}, tile_width};
  threads.for_each(tiles.parts(), [&](size_t tile, size_t) { pack(x, tiles[tile], packed); });
  threads.for_each(tiles.parts() * tiles.parts(), [&](size_t pair, size_t) {
    add_tile(packed, tiles[pair / tiles.parts()], tiles[pair % tiles.parts()], triangle);
  });
}

}  // namespace gpubatch::cpu
