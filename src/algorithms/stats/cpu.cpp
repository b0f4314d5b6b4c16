#include <algorithm>
#include <array>
#include <cstring>
#include <numeric>

#include "algorithms/stats/stats.hpp"
#include "core/simd.hpp"

namespace gpubatch::stats {
namespace {

constexpr size_t strip_width = 16;
constexpr size_t run_rows = 512;

template <class Stored>
SummaryOf<Stored> summarise_run(const Stored* first, size_t rows, size_t stride) {
  RunAccumulator<Stored> run;
  for (size_t row = 0; row < rows; ++row) run.add(first[row * stride]);
  return run.summary();
}

/// RunAccumulator's arithmetic on neighbouring columns at once, with no test for NaN or infinity.
template <class Stored>
struct Strip {
  using Value = ValueOf<Stored>;
  std::array<Value, strip_width> min;
  std::array<Value, strip_width> max;
  std::array<RunSum<Value>, strip_width> sum{};
  std::array<double, strip_width> pivot;
  std::array<double, strip_width> deviations{};
  std::array<double, strip_width> squares{};

  Strip(const Stored* first, size_t rows, size_t stride) {
    for (size_t i = 0; i < strip_width; ++i) {
      min[i] = max[i] = value_of(first[i]);
      // The median of three, so that one outlier is never the pivot.
      const Value middle = value_of(first[rows / 2 * stride + i]);
      const Value last = value_of(first[(rows - 1) * stride + i]);
      pivot[i] = static_cast<double>(
          std::max(std::min(middle, last), std::min(std::max(middle, last), min[i])));
    }
    for (const Stored* row = first; rows-- > 0; row += stride) {
#pragma omp simd
      for (size_t i = 0; i < strip_width; ++i) {
        const Value value = value_of(row[i]);
        min[i] = value < min[i] ? value : min[i];
        max[i] = value > max[i] ? value : max[i];
        sum[i] += value;
        const double offset = deviation(value, pivot[i]);
        deviations[i] += offset;
        squares[i] += offset * offset;
      }
    }
  }
};

template <class Stored>
class CpuKernel final : public engine::Kernel {
 public:
  explicit CpuKernel(const Problem& problem) : problem_(problem) {}

  void run(const engine::Work& work) override {
    const std::span values(work.inputs[0].as<Stored>(), work.inputs[0].size());
    summarise(values, work.partial_as<SummaryOf<Stored>>());
    if (problem_.histogram.bins() == 0) return;

    const Histogram histogram = problem_.histogram;
    size_t* counters = problem_.counters_in(work.partial);
    for (const Stored element : values) {
      ++counters[histogram.counter_of(static_cast<double>(value_of(element)))];
    }
  }

 private:
  void summarise(std::span<const Stored> values, SummaryOf<Stored>* summaries) const {
    // Narrow rows are read several at a time, as one row of whole strips.
    const size_t columns = problem_.columns;
    const size_t width = columns < 8 * strip_width ? std::lcm(columns, strip_width) : columns;
    const auto add = [&](size_t position, const SummaryOf<Stored>& summary) {
      summaries[position % columns] = summaries[position % columns] + summary;
    };

    const Split runs{{0, values.size() / width}, run_rows};
    for (size_t run = 0; run < runs.parts(); ++run) {
      const Stored* first = &values[runs[run].first * width];
      const size_t rows = runs[run].count;
      size_t column = 0;
      for (; column + strip_width <= width; column += strip_width) {
        const auto strip = vectorised([&] { return Strip<Stored>(first + column, rows, width); });
        for (size_t i = 0; i < strip_width; ++i) {
          const Moments moments{static_cast<double>(rows), strip.pivot[i], strip.deviations[i],
                                strip.squares[i]};
          add(column + i,
              std::isfinite(moments.squares)
                  ? SummaryOf<Stored>{strip.min[i], strip.max[i], strip.sum[i], moments, rows}
                  : summarise_run(first + column + i, rows, width));
        }
      }
      for (; column < width; ++column) add(column, summarise_run(first + column, rows, width));
    }
    for (size_t i = runs.whole.count * width; i < values.size(); ++i) {
      add(i, summarise_run(&values[i], 1, 1));
    }
  }

  Problem problem_;
};

}  // namespace

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& /*setup*/) {
  return visit(problem.dtype, [&]<class Stored>(Stored) -> std::unique_ptr<engine::Kernel> {
    return std::make_unique<CpuKernel<Stored>>(problem);
  });
}

}  // namespace gpubatch::stats
