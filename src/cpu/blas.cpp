#include "cpu/blas.hpp"

#include <cblas.h>

#include <type_traits>

#include "core/environment.hpp"
#include "core/error.hpp"
#include "core/simd.hpp"

extern "C" {
[[gnu::weak]] void gotoblas_dynamic_init();
[[gnu::weak]] void gotoblas_dynamic_quit();
}

namespace gpubatch::cpu {
namespace {

/// On a processor newer than itself, OpenBLAS falls back to kernels from 2004, at a fifth of the
/// speed. A build that holds several sets of kernels can be told to choose again.
void choose_modern_kernels() {
  if (supported_simd() == Simd::baseline ||
      openblas_get_corename() != std::string_view("Prescott") || gotoblas_dynamic_quit == nullptr ||
      gotoblas_dynamic_init == nullptr) {
    return;
  }
  set_environment_default("OPENBLAS_CORETYPE",
                          supported_simd() == Simd::avx512 ? "SkylakeX" : "Haswell");
  gotoblas_dynamic_quit();
  gotoblas_dynamic_init();
}

[[maybe_unused]] const bool prepared = (choose_modern_kernels(), openblas_set_num_threads(1), true);

blasint blas_int(size_t value) { return narrow<blasint>(value); }

template <class Real>
void gemm(CBLAS_TRANSPOSE a_order, Tile<const Real> a, Tile<const Real> b, Update update,
          Tile<Real> result) {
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
void gram(Tile<const Real> x, Update update, Tile<Real> result) {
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
void transposed_product(Tile<const Real> a, Tile<const Real> b, Update update, Tile<Real> result) {
  gemm(CblasTrans, a, b, update, result);
}

template <class Real>
void product(Tile<const Real> a, Tile<const Real> b, Update update, Tile<Real> result) {
  gemm(CblasNoTrans, a, b, update, result);
}

template void product(Tile<const float>, Tile<const float>, Update, Tile<float>);
template void product(Tile<const double>, Tile<const double>, Update, Tile<double>);
template void gram(Tile<const float>, Update, Tile<float>);
template void gram(Tile<const double>, Update, Tile<double>);
template void transposed_product(Tile<const float>, Tile<const float>, Update, Tile<float>);
template void transposed_product(Tile<const double>, Tile<const double>, Update, Tile<double>);

}  // namespace gpubatch::cpu
