#pragma once

#include "core/thread_pool.hpp"

// OpenBLAS, for float or double matrices in row order. Its results change with its thread count,
// so every call here runs on the calling thread alone; callers run fixed tiles in parallel.
namespace gpubatch::cpu {

/// A matrix, or a tile of one.
template <class Real>
struct MatrixView {
  Real* data;
  size_t rows;
  size_t columns;
  size_t stride;

  [[nodiscard]] MatrixView part(Range row_range, Range column_range) const {
    return {data + row_range.first * stride + column_range.first, row_range.count,
            column_range.count, stride};
  }
};

enum class Update { replace, add };

/// The lower triangle of XᵀX.
template <class Real>
void gram(MatrixView<const Real> x, Update update, MatrixView<Real> result);

/// The side of the tiles that threads take. BLAS spends less on packing larger ones.
inline constexpr size_t tile_edge = 384;

/// Does gram() on many threads.
template <class Real>
void gram_by_tiles(MatrixView<const Real> x, Update update, MatrixView<Real> result,
                   ThreadPool& threads);

/// AB.
template <class Real>
void product(MatrixView<const Real> a, MatrixView<const Real> b, Update update,
             MatrixView<Real> result);

/// ABᵀ: each row of A times each row of B.
void product_of_rows(MatrixView<const float> a, MatrixView<const float> b,
                     MatrixView<float> result);

/// AᵀB.
template <class Real>
void transposed_product(MatrixView<const Real> a, MatrixView<const Real> b, Update update,
                        MatrixView<Real> result);

}  // namespace gpubatch::cpu
