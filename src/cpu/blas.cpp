#include "cpu/blas.hpp"

#include <cblas.h>

#include <type_traits>

#include "core/error.hpp"

namespace gpubatch::cpu {
namespace {

blasint blas_int(size_t value) { return narrow<blasint>(value); }

template <class Real>
void gemm(CBLAS_TRANSPOSE a_order, MatrixView<const Real> a, MatrixView<const Real> b,
          Update update, MatrixView<Real> result) {
  const auto call = [&](auto function) {
    function(CblasRowMajor, a_order, CblasNoTrans, blas_int(result.rows), blas_int(result.columns),
             blas_int(b.rows), 1, a.data, blas_int(a.stride), b.data, blas_int(b.stride),
             update == Update::add ? 1 : 0, result.data, blas_int(result.stride));
  };
  if constexpr (std::is_same_v<Real, float>) {
    call(cblas_sgemm);
  } else {
    call(cblas_dgemm);
  }
}

}  // namespace

template <class Real>
void gram(MatrixView<const Real> x, Update update, MatrixView<Real> result) {
  const auto call = [&](auto function) {
    function(CblasRowMajor, CblasLower, CblasTrans, blas_int(x.columns), blas_int(x.rows), 1,
             x.data, blas_int(x.stride), update == Update::add ? 1 : 0, result.data,
             blas_int(result.stride));
  };
  if constexpr (std::is_same_v<Real, float>) {
    call(cblas_ssyrk);
  } else {
    call(cblas_dsyrk);
  }
}

template <class Real>
void transposed_product(MatrixView<const Real> a, MatrixView<const Real> b, Update update,
                        MatrixView<Real> result) {
  gemm(CblasTrans, a, b, update, result);
}

template <class Real>
void product(MatrixView<const Real> a, MatrixView<const Real> b, Update update,
             MatrixView<Real> result) {
  gemm(CblasNoTrans, a, b, update, result);
}

template <class Real>
void gram_by_tiles(MatrixView<const Real> x, Update update, MatrixView<Real> result,
                   ThreadPool& threads) {
  const Split tiles{{0, x.columns}, tile_edge};
  threads.for_each(tiles.parts() * tiles.parts(), [&](size_t pair, size_t) {
    const Range down = tiles[pair / tiles.parts()];
    const Range across = tiles[pair % tiles.parts()];
    const auto left = x.part({0, x.rows}, down);
    if (down == across) {
      gram(left, update, result.part(down, across));
    } else if (across.first < down.first) {
      transposed_product(left, x.part({0, x.rows}, across), update, result.part(down, across));
    }
  });
}

void product_of_rows(MatrixView<const float> a, MatrixView<const float> b,
                     MatrixView<float> result) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasTrans, blas_int(a.rows), blas_int(b.rows),
              blas_int(a.columns), 1, a.data, blas_int(a.stride), b.data, blas_int(b.stride), 0,
              result.data, blas_int(result.stride));
}

template void product(MatrixView<const float>, MatrixView<const float>, Update, MatrixView<float>);
template void product(MatrixView<const double>, MatrixView<const double>, Update,
                      MatrixView<double>);
template void gram_by_tiles(MatrixView<const float>, Update, MatrixView<float>, ThreadPool&);
template void gram_by_tiles(MatrixView<const double>, Update, MatrixView<double>, ThreadPool&);
template void gram(MatrixView<const float>, Update, MatrixView<float>);
template void gram(MatrixView<const double>, Update, MatrixView<double>);
template void transposed_product(MatrixView<const float>, MatrixView<const float>, Update,
                                 MatrixView<float>);
template void transposed_product(MatrixView<const double>, MatrixView<const double>, Update,
                                 MatrixView<double>);

}  // namespace gpubatch::cpu
