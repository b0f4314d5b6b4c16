#pragma once

#include <memory>

#include "algorithms/stats/histogram.hpp"
#include "algorithms/stats/summary.hpp"
#include "engine/model/comparison.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::engine {
class Runner;
}
namespace gpubatch::io {
class Source;
}

namespace gpubatch::stats {

/// With 1 for `columns`, the whole array is one column. A partial is one Summary for each column,
/// and then the histogram's counters.
struct Problem {
  DType dtype = DType::float64;
  size_t columns = 1;
  size_t task_rows = 0;  // summarise() sets it.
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

/// Gives the partial of all the rows on rank 0, until the next pass. `finish_bytes` is the memory
/// that the caller then needs. Collective.
const std::byte* summarise(engine::Runner& runner, const io::Source& x, Problem problem,
                           size_t finish_bytes);

/// Checks the table by two plain passes in long double, and the histogram by search.
void reference(const Problem& problem, size_t ddof, const Array& input, const size_t* counters,
               Comparison& comparison);

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::stats
