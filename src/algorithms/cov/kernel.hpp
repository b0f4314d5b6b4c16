#pragma once

#include <memory>

#include "algorithms/cov/partial.hpp"
#include "core/dtype.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::cov {

struct Problem {
  DType dtype = DType::float64;
  size_t columns = 0;
  size_t step_rows = 0;  ///< the most that a kernel gets at once
  bool single_precision = false;
  bool omit_non_finite = false;
  bool checks_values = true;       ///< for NaN and infinity
  bool has_integer_cores = false;  ///< the GPU's tensor cores multiply bytes
};

/// Rows that suit integer tensor cores. A narrower product has too few tiles to fill a GPU.
inline bool is_wide_bytes(DType dtype, size_t columns) {
  return size_of(dtype) == 1 && columns >= 256;
}
/// In one product, whose sums are of 32 bits.
inline constexpr size_t most_byte_rows = INT32_MAX / (128 * 128);

/// BLAS crawls on a few columns. So `fold` rows in a row are taken as one wide row, which is how
/// they lie in memory anyway, and the diagonal blocks of the wider product are added up.
struct Folding {
  size_t columns;
  size_t fold;

  Folding(size_t column_count, size_t efficient_width)
      : columns(column_count), fold(columns < efficient_width ? efficient_width / columns : 1) {}

  [[nodiscard]] GPUBATCH_FN size_t width() const { return columns * fold; }
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

// What the two GPU kernels share.

/// `merges` has room for one for each column.
void merge_on_gpu(const gpu::Launcher& launcher, size_t columns, ColumnMerge* merges,
                  std::byte* left, const std::byte* right);

/// Whether integer tensor cores can take the problem, which they do exactly.
bool suits_byte_kernel(const Problem& problem);
std::unique_ptr<engine::Kernel> byte_kernel(const Problem& problem,
                                            const engine::KernelSetup& setup);

}  // namespace gpubatch::cov
