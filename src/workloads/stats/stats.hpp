#pragma once

#include <memory>

#include "engine/model/kernel.hpp"
#include "workloads/stats/histogram.hpp"
#include "workloads/stats/summary.hpp"

namespace gpubatch::stats {

/// Without --per-column, the whole array is one column. A partial is one Summary for each column,
/// and then the histogram's counters.
struct Problem {
  DType dtype = DType::float64;
  size_t columns = 1;
  size_t task_rows = 0;
  Histogram histogram{};

  [[nodiscard]] size_t summaries_bytes() const {
    return columns * (is_float(dtype) ? sizeof(Summary<double>) : sizeof(Summary<Int128>));
  }
  [[nodiscard]] size_t partial_bytes() const {
    return summaries_bytes() + histogram.counters() * sizeof(size_t);
  }
  [[nodiscard]] size_t* counters_in(std::byte* partial) const {
    return reinterpret_cast<size_t*>(partial + summaries_bytes());
  }
  [[nodiscard]] const size_t* counters_in(const std::byte* partial) const {
    return reinterpret_cast<const size_t*>(partial + summaries_bytes());
  }
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::stats
