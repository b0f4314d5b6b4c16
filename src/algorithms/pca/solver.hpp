#pragma once

#include <thread>

#include "core/thread_pool.hpp"
#include "cpu/eigen.hpp"
#include "engine/model/runner.hpp"
#include "gpu/runtime.hpp"

namespace gpubatch::pca {

/// Rank 0's solver for a large symmetric matrix. It is made before the pass that gives the matrix,
/// and loads its library meanwhile. Whether it uses the GPU depends on the order and the card
/// alone, unless cuSOLVER is missing or refuses the matrix.
class Solver {
 public:
  /// Fills the first i + 1 values of row i. It is called from many threads.
  using FillRow = std::function<void(size_t i, double* row)>;

  /// For a matrix whose entries are `entry(i, j)`, which must outlast the result.
  template <class Entry>
  static FillRow rows_of(const Entry& entry) {
    return [&entry](size_t i, double* row) {
      for (size_t j = 0; j <= i; ++j) row[j] = entry(i, j);
    };
  }

  Solver(engine::Runner& runner, size_t order);

  [[nodiscard]] size_t host_bytes(size_t vectors) const;
  [[nodiscard]] cpu::EigenSystem solve(const FillRow& fill_row, size_t vectors) const;

  // For a caller that tries a method of its own first.
  [[nodiscard]] size_t order() const { return order_; }
  [[nodiscard]] bool is_on_gpu() const { return on_gpu_; }
  [[nodiscard]] ThreadPool threads() const;
  /// Only the lower triangle is set.
  [[nodiscard]] gpu::DeviceBuffer upload(const FillRow& fill_row, const gpu::Stream& stream) const;

 private:
  engine::Runner& runner_;
  size_t order_;
  bool on_gpu_;
  std::jthread loader_;
};

}  // namespace gpubatch::pca
