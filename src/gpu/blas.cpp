#include "gpu/blas.hpp"

#include <cublas_v2.h>

#include <string>
#include <tuple>

#include "core/error.hpp"
#include "core/shared_library.hpp"

/// A function of cuBLAS, by the name that the library exports and not by the header's macro.
#define GPUBATCH_CUBLAS(name) (cublas().function<decltype(name)>(#name))

namespace gpubatch::gpu {
namespace {

/// Linking it would cost every start 150 MiB and its load time, even on the CPU.
const SharedLibrary& cublas() {
  static const SharedLibrary library(GPUBATCH_CUBLAS_LIBRARY);
  return library;
}

void check_blas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  throw Error(std::string("cuBLAS failed to ") + action + ": " +
              GPUBATCH_CUBLAS(cublasGetStatusString)(status));
}

template <class Real, class Single, class Double>
auto for_type(Single single, Double double_precision) {
  return std::get < std::is_same_v<Real, float> ? 0 : 1 > (std::tuple(single, double_precision));
}

}  // namespace

void preload_blas() noexcept {
  try {
    cublas();
  } catch (const Error&) {  // The first Blas tries again, and reports it.
  }
}

Blas::Blas(const Stream& stream, std::byte* workspace, size_t workspace_bytes) {
  const auto destroy = GPUBATCH_CUBLAS(cublasDestroy_v2);
  current_device();
  cublasHandle_t handle = nullptr;
  check_blas(GPUBATCH_CUBLAS(cublasCreate_v2)(&handle), "start");
  handle_ = {handle, [destroy](cublasContext* ended) {
               bind_thread();
               destroy(ended);
             }};
  check_blas(GPUBATCH_CUBLAS(cublasSetStream_v2)(handle, stream.get()), "take a stream");
  check_blas(GPUBATCH_CUBLAS(cublasSetWorkspace_v2)(handle, workspace, workspace_bytes),
             "take a workspace");
}

template <class Real>
void Blas::gram(const Real* matrices, size_t batches, size_t rows, size_t columns,
                Real* grams) const {
  // cuBLAS reads column order, so it sees Xᵀ, and our lower triangle as its upper one.
  const Real one = 1;
  const Real zero = 0;
  const int n = narrow<int>(columns);
  const int k = narrow<int>(rows);
  if (batches == 1) {
    check_blas(for_type<Real>(GPUBATCH_CUBLAS(cublasSsyrk_v2), GPUBATCH_CUBLAS(cublasDsyrk_v2))(
                   handle(), CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, n, k, &one, matrices, n, &zero,
                   grams, n),
               "multiply");
    return;
  }
  const auto stride = narrow<long long>(rows * columns);
  check_blas(
      for_type<Real>(GPUBATCH_CUBLAS(cublasSgemmStridedBatched),
                     GPUBATCH_CUBLAS(cublasDgemmStridedBatched))(
          handle(), CUBLAS_OP_N, CUBLAS_OP_T, n, n, k, &one, matrices, n, stride, matrices, n,
          stride, &zero, grams, n, narrow<long long>(columns * columns), narrow<int>(batches)),
      "multiply");
}

template <class Real>
void product(cublasContext* handle, const Real* a, const Real* b, size_t rows, size_t depth,
             size_t columns, bool add, Real* result) {
  // In column order, that is Bᵀ·Aᵀ.
  const Real one = 1;
  const Real kept = add ? 1 : 0;
  const int n = narrow<int>(columns);
  const int k = narrow<int>(depth);
  check_blas(for_type<Real>(GPUBATCH_CUBLAS(cublasSgemm_v2), GPUBATCH_CUBLAS(cublasDgemm_v2))(
                 handle, CUBLAS_OP_N, CUBLAS_OP_N, n, narrow<int>(rows), k, &one, b, n, a, k, &kept,
                 result, n),
             "multiply");
}

void add_gram(cublasContext* handle, const double* x, size_t rows, size_t columns, double* result) {
  const double one = 1;
  const int n = narrow<int>(columns);
  check_blas(GPUBATCH_CUBLAS(cublasDsyrk_v2)(handle, CUBLAS_FILL_MODE_UPPER, CUBLAS_OP_N, n,
                                             narrow<int>(rows), &one, x, n, &one, result, n),
             "multiply");
}

void add_transposed_product(cublasContext* handle, const double* a, const double* b, size_t rows,
                            size_t a_columns, size_t b_columns, double* result) {
  const double one = 1;
  const int m = narrow<int>(b_columns);
  const int n = narrow<int>(a_columns);
  check_blas(GPUBATCH_CUBLAS(cublasDgemm_v2)(handle, CUBLAS_OP_N, CUBLAS_OP_T, m, n,
                                             narrow<int>(rows), &one, b, m, a, n, &one, result, m),
             "multiply");
}

void product_of_rows(cublasContext* handle, DType dtype, const void* a, size_t a_rows,
                     const void* b, size_t b_rows, size_t depth, void* result, size_t stride) {
  // The header overloads this name.
  using GemmEx =
      cublasStatus_t(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int,
                     const void*, const void*, cudaDataType, int, const void*, cudaDataType, int,
                     const void*, void*, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t);
  const bool is_exact = dtype == DType::int8;
  const cudaDataType half_type = dtype == DType::float16 ? CUDA_R_16F : CUDA_R_16BF;
  const cudaDataType type = is_exact ? CUDA_R_8I : half_type;
  const std::int32_t one = is_exact ? 1 : same_bits<std::int32_t>(1.0F);
  const std::int32_t zero = 0;
  const int k = narrow<int>(depth);
  check_blas(cublas().function<GemmEx>("cublasGemmEx")(
                 handle, CUBLAS_OP_T, CUBLAS_OP_N, narrow<int>(b_rows), narrow<int>(a_rows), k,
                 &one, b, type, k, a, type, k, &zero, result, is_exact ? CUDA_R_32I : CUDA_R_32F,
                 narrow<int>(stride), is_exact ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F,
                 CUBLAS_GEMM_DEFAULT),
             "multiply");
}

template void product(cublasContext*, const float*, const float*, size_t, size_t, size_t, bool,
                      float*);
template void product(cublasContext*, const double*, const double*, size_t, size_t, size_t, bool,
                      double*);
template void Blas::gram(const float*, size_t, size_t, size_t, float*) const;
template void Blas::gram(const double*, size_t, size_t, size_t, double*) const;

}  // namespace gpubatch::gpu
