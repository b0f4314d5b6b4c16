#pragma once

#include "cpu/blas.hpp"
#include "engine/model/kernel.hpp"
#include "gpu/blas.hpp"

namespace gpubatch::matmul {

/// Products of dense float64 matrices on a lane of either kind. Threads take fixed tiles of each
/// result, so their number changes no bit.
class LaneBlas {
 public:
  explicit LaneBlas(const engine::Work& work)
      : threads_(work.threads), handle_(work.cublas ? work.cublas() : nullptr) {}

  /// AB. A thread takes `band` rows at a time.
  void product(const double* a, const double* b, size_t rows, size_t depth, size_t columns,
               double* result, size_t band) const {
    if constexpr (gpu::compiled_in) {
      if (handle_ != nullptr)
        return gpu::product(handle_, a, b, rows, depth, columns, false, result);
    }
    const Split tiles{{0, rows}, band};
    ThreadPool alone(1);
    (threads_ != nullptr ? *threads_ : alone).for_each(tiles.parts(), [&](size_t i, size_t) {
      cpu::product<double>({a + tiles[i].first * depth, tiles[i].count, depth, depth},
                           {b, depth, columns, columns}, cpu::Update::replace,
                           {result + tiles[i].first * columns, tiles[i].count, columns, columns});
    });
  }

  /// Adds XᵀX to the lower triangle of `result`.
  void add_gram(const double* x, size_t rows, size_t columns, double* result) const {
    if constexpr (gpu::compiled_in) {
      if (handle_ != nullptr) return gpu::add_gram(handle_, x, rows, columns, result);
    }
    cpu::gram_by_tiles<double>({x, rows, columns, columns}, cpu::Update::add,
                               {result, columns, columns, columns}, *threads_);
  }

  /// Adds AᵀB.
  void add_transposed_product(const double* a, const double* b, size_t rows, size_t a_columns,
                              size_t b_columns, double* result) const {
    if constexpr (gpu::compiled_in) {
      if (handle_ != nullptr)
        return gpu::add_transposed_product(handle_, a, b, rows, a_columns, b_columns, result);
    }
    const Split tiles{{0, a_columns}, cpu::tile_edge};
    threads_->for_each(tiles.parts(), [&](size_t i, size_t) {
      cpu::transposed_product<double>(
          {a + tiles[i].first, rows, tiles[i].count, a_columns}, {b, rows, b_columns, b_columns},
          cpu::Update::add,
          {result + tiles[i].first * b_columns, tiles[i].count, b_columns, b_columns});
    });
  }

 private:
  ThreadPool* threads_;
  cublasContext* handle_;
};

}  // namespace gpubatch::matmul
