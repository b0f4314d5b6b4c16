#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "core/dtype.hpp"
#include "gpu/runtime.hpp"

struct cublasContext;

namespace gpubatch::gpu {

/// Loads cuBLAS ahead of its first use.
void preload_blas() noexcept;

/// cuBLAS on one stream, for float or double matrices in row order. It never drops to TF32, and
/// has a workspace of its own, which cuBLAS needs to give the same bits beside other streams.
class Blas {
 public:
  static constexpr size_t usual_workspace_bytes = 4 * mib;

  Blas(const Stream& stream, std::byte* workspace, size_t workspace_bytes);

  [[nodiscard]] cublasContext* handle() const {
    current_device();
    return handle_.get();
  }

  /// For each of `batches` consecutive matrices X of rows × columns, the lower triangle of XᵀX.
  template <class Real>
  void gram(const Real* matrices, size_t batches, size_t rows, size_t columns, Real* grams) const;

 private:
  std::unique_ptr<cublasContext, std::function<void(cublasContext*)>> handle_;
};

/// A·B, for A of rows × depth and B of depth × columns. It replaces `result`, or adds to it.
template <class Real>
void product(cublasContext* handle, const Real* a, const Real* b, size_t rows, size_t depth,
             size_t columns, bool add, Real* result);

/// Adds XᵀX to the lower triangle of `result`.
void add_gram(cublasContext* handle, const double* x, size_t rows, size_t columns, double* result);

/// Adds AᵀB, for A and B of `rows` rows.
void add_transposed_product(cublasContext* handle, const double* a, const double* b, size_t rows,
                            size_t a_columns, size_t b_columns, double* result);

/// Each row of A times each row of B, both of `depth` columns, on the tensor cores. float16 and
/// bfloat16 are summed in float32. int8 is summed in int32, and its sizes are multiples of 16. The
/// result has a row for each of A's, `stride` apart.
void product_of_rows(cublasContext* handle, DType dtype, const void* a, size_t a_rows,
                     const void* b, size_t b_rows, size_t depth, void* result, size_t stride);

}  // namespace gpubatch::gpu
