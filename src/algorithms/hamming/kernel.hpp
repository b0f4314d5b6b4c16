#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "search/scanner.hpp"

namespace gpubatch::hamming {

using search::Hit, search::Mode, search::Scan;

/// A search whose rows are codes.
struct Problem : search::Problem {
  bool gives_all = false;  ///< every distance, in place of a mode
  size_t code_bytes = 0;
  bool popcount_only = false;

  /// Kernels pad each code with zeros to whole 64-bit words.
  [[nodiscard]] size_t words() const { return ceil_div(code_bytes, 8); }
  /// The words that a padded copy of so many codes takes; none if they need no padding.
  [[nodiscard]] size_t padded_words(size_t codes) const {
    return code_bytes % 8 == 0 ? 0 : codes * words();
  }
  [[nodiscard]] int bits() const { return static_cast<int>(8 * code_bytes); }
  /// The queries' limits in whole bits, and negative for those that are closed.
  void to_bits(std::span<const double> limits, std::vector<int>& whole) const {
    whole.resize(limits.size());
    std::ranges::transform(limits, whole.begin(), [most = bits()](double limit) {
      return static_cast<int>(std::clamp<double>(limit, -1, most));
    });
  }
};

class Scanner : public search::Scanner {
 public:
  /// Every distance of the step, one row for each query.
  virtual void all_distances(std::uint16_t* distances) = 0;
};

inline std::unique_ptr<engine::Kernel> kernel_with(const Problem& problem,
                                                   std::unique_ptr<Scanner> scanner) {
  if (!problem.gives_all) return search_with(problem, std::move(scanner));
  return engine::kernel_from([scanner = std::move(scanner)](const engine::Work& work) {
    scanner->load(work);
    scanner->all_distances(work.outputs[0].as<std::uint16_t>());
  });
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::hamming
