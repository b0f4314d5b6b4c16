#include <algorithm>

#include "algorithms/pca/kernel.hpp"
#include "core/dtype.hpp"
#include "core/simd.hpp"
#include "core/thread_pool.hpp"
#include "cpu/vectors.hpp"

namespace gpubatch::pca {
namespace {

bool is_finite(double value) { return std::isfinite(value); }

/// Calls `body(row, values)` for each row of the step, on the lane's threads.
template <class Body>
void for_each_row(const engine::Work& work, const Body& body) {
  const engine::Operand& input = work.inputs[0];
  const Split blocks{{0, input.rows}, std::max<size_t>(32 * kib / input.columns, 8)};
  work.threads->for_each(blocks.parts(), [&](size_t block, size_t) {
    std::vector<double> values(input.columns);
    for (size_t row = blocks[block].first; row < blocks[block].end(); ++row) {
      convert(input.from(row * input.columns), input.columns, values.data());
      body(row, std::span(values));
    }
  });
}

class CpuSide {
 public:
  static const double* hold(Arena& /*scratch*/, std::span<const double> values) {
    return values.data();
  }
  static void begin(const engine::Work& /*work*/) {}

  static void find_kept_rows(const engine::Work& work, std::uint8_t* is_kept) {
    for_each_row(work, [=](size_t row, std::span<const double> values) {
      is_kept[row] = cpu::all_finite(values.data(), values.size()) ? 1 : 0;
    });
  }

  static void fill(const engine::Work& work, const Panel& panel) {
    const size_t rows = work.inputs[0].rows;
    for_each_row(work, [&](size_t row, std::span<double> values) {
      vectorised([=, own = panel] {
        for (size_t i = 0; i < values.size(); ++i) values[i] = own.element(values[i], i);
      });
      if (panel.omits(row)) std::ranges::fill(values, 0);
      if (panel.is_transposed) {
        for (size_t i = 0; i < values.size(); ++i) panel.values[i * rows + row] = values[i];
      } else {
        std::ranges::copy(values, panel.values + row * values.size());
      }
    });
  }

  static void mark_omitted(const engine::Work& work, const std::uint8_t* is_kept, size_t width,
                           double* scores) {
    for (size_t row = 0; row < work.inputs[0].rows; ++row) {
      if (is_kept[row] == 0) std::fill_n(scores + row * width, width, NAN);
    }
  }
};

/// Sums a step about its first row.
class MomentKernel final : public engine::Kernel {
 public:
  MomentKernel(const Problem& problem, Arena& scratch)
      : missing_(problem.missing),
        columns_(problem.step_columns),
        space_(scratch.take<double>(5 * columns_)) {}

  void run(const engine::Work& work) override {
    const engine::Operand& input = work.inputs[0];
    const std::span values(space_, columns_);
    double* pivots = space_ + columns_;
    double* sums = pivots + columns_;
    double* squares = sums + columns_;
    double* gaps = squares + columns_;
    std::fill_n(sums, 3 * columns_, 0.0);
    double count = 0;
    for (size_t row = 0; row < input.rows; ++row) {
      convert(input.from(row * columns_), columns_, values.data());
      if (!cpu::all_finite(values.data(), values.size())) {
        if (missing_ == Missing::omit) continue;
        if (missing_ == Missing::error) {
          const auto column = std::ranges::find_if_not(values, is_finite) - values.begin();
          *work.fault = input.first + row * columns_ + static_cast<size_t>(column);
          return;
        }
        for (size_t i = 0; i < columns_; ++i) gaps[i] += is_finite(values[i]) ? 0 : 1;
      }
      if (count++ == 0) std::ranges::copy(values, pivots);
      vectorised([=] {
#pragma omp simd
        for (size_t i = 0; i < values.size(); ++i) {
          sums[i] += values[i] - pivots[i];
          squares[i] += (values[i] - pivots[i]) * (values[i] - pivots[i]);
        }
      });
    }
    auto* moments = work.partial_as<Moments>();
    for (size_t i = 0; i < columns_; ++i)
      moments[i] = moments[i] + Moments::about(pivots[i], count, sums[i], squares[i], gaps[i]);
  }

 private:
  Missing missing_;
  size_t columns_;
  double* space_;
};

}  // namespace

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (problem.product == Product::moments)
    return std::make_unique<MomentKernel>(problem, setup.scratch);
  return std::make_unique<ProductKernel<CpuSide>>(problem, setup.scratch);
}

}  // namespace gpubatch::pca
