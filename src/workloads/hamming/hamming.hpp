#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "engine/model/kernel.hpp"

namespace gpubatch::hamming {

enum class Mode { all, nearest, radius, pairs, groups };

/// A task sets one tile of queries (input 1) against a range of the database (input 0), a step at
/// a time. With --pairs and --groups, the queries are the database's own codes.
struct Problem {
  Mode mode = Mode::all;
  size_t code_bytes = 0;
  size_t k = 0;
  int radius = 0;
  size_t tile_queries = 0;
  size_t task_codes = 0;
  size_t step_codes = 0;
  bool popcount_only = false;

  /// Kernels pad each code with zeros to whole 64-bit words.
  [[nodiscard]] size_t words() const { return ceil_div(code_bytes, 8); }
  /// The words that a padded copy of so many codes takes; none if they need no padding.
  [[nodiscard]] size_t padded_words(size_t codes) const {
    return code_bytes % 8 == 0 ? 0 : codes * words();
  }
  [[nodiscard]] int bits() const { return static_cast<int>(8 * code_bytes); }
  [[nodiscard]] bool within_database() const { return mode == Mode::pairs || mode == Mode::groups; }
  /// How many hits one scan can return.
  [[nodiscard]] size_t hit_capacity() const {
    return std::min(tile_queries * step_codes, std::max(step_codes / 4, 16 * kib));
  }
};

/// Which codes of its array a step's slice holds.
inline Range codes_in(const engine::Slice& slice) {
  return {slice.first / slice.columns, slice.rows};
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::hamming
