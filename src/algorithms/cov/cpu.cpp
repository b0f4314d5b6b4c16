#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstring>

#include "algorithms/cov/kernel.hpp"
#include "core/dtype.hpp"
#include "core/moments.hpp"
#include "core/simd.hpp"
#include "core/thread_pool.hpp"
#include "cpu/blas.hpp"
#include "cpu/strips.hpp"
#include "cpu/vectors.hpp"

namespace gpubatch::cov {
namespace {

constexpr size_t efficient_width = 16;

/// Each step is widened and centred in a panel that stays in cache, and its product is added to
/// the task's. The pivot is the mean of the first step.
template <class Real>
class CpuKernel final : public engine::Kernel {
 public:
  CpuKernel(const Problem& problem, Arena& scratch)
      : problem_(problem),
        folding_(problem.columns, efficient_width),
        width_(folding_.width()),
        tiles_{{0, width_}, cpu::tile_edge},
        wide_(scratch.take<double>(round_up(problem.step_rows, folding_.fold) * problem.columns)),
        centred_(
            std::is_same_v<Real, double>
                ? reinterpret_cast<Real*>(wide_)
                : scratch.take<Real>(round_up(problem.step_rows, folding_.fold) * problem.columns)),
        pivots_(scratch.take<double>(width_)),
        deviations_(scratch.take<double>(width_)),
        uses_strips_(std::is_same_v<Real, double> && cpu::suits_strips(problem.step_rows, width_)),
        strips_(uses_strips_ ? scratch.take<double>(cpu::size_of_strips(problem.step_rows, width_))
                             : nullptr),
        products_(uses_strips_ ? nullptr : scratch.take<Real>(width_ * width_)) {}

  void run(const engine::Work& work) override {
    const Partial<double> partial(work.partial_as<double>(), problem_.columns);
    if (work.first_step) rows_ = 0;
    const size_t rows = widen(work);
    if (rows > 0) {
      if (rows_ == 0) choose_pivots(rows, *work.threads);
      // Only 64-bit integers lose bits by being widened before they are centred.
      if (problem_.dtype == DType::int64) {
        centre(work.inputs[0].as<std::int64_t>(), rows, *work.threads);
      } else if (problem_.dtype == DType::uint64) {
        centre(work.inputs[0].as<std::uint64_t>(), rows, *work.threads);
      } else {
        centre(wide_, rows, *work.threads);
      }
      multiply(ceil_div(rows, folding_.fold), partial, *work.threads);
      rows_ += rows;
    }
    if (work.last_step) unfold(partial, *work.threads);
  }

 private:
  /// Returns how many rows of the panel are fit to use.
  size_t widen(const engine::Work& work) const {
    const engine::Operand& input = work.inputs[0];
    const Split blocks{{0, input.size()}, 32 * kib};
    std::atomic<bool> finite = true;
    work.threads->for_each(blocks.parts(), [&](size_t i, size_t) {
      const Range block = blocks[i];
      convert(input.from(block.first), block.count, wide_ + block.first);
      if (problem_.checks_values && is_float(problem_.dtype) &&
          !cpu::all_finite(wide_ + block.first, block.count))
        finite = false;
    });
    if (finite) return input.rows;

    size_t kept = 0;
    for (size_t row = 0; row < input.rows; ++row) {
      const double* begin = wide_ + row * input.columns;
      const double* end = begin + input.columns;
      const double* bad = std::find_if(begin, end, [](double x) { return !std::isfinite(x); });
      if (bad == end) {
        std::memmove(wide_ + kept++ * input.columns, begin, input.columns * sizeof(double));
      } else if (!problem_.omit_non_finite) {
        *work.fault = input.index_of(static_cast<size_t>(bad - wide_));
        return 0;
      }
    }
    return kept;
  }

  void choose_pivots(size_t rows, ThreadPool& threads) const {
    const size_t columns = problem_.columns;
    std::fill_n(pivots_, width_, 0.0);
    std::fill_n(deviations_, width_, 0.0);
    const Split blocks{{0, columns}, cpu::tile_edge};
    threads.for_each(blocks.parts(), [&](size_t block, size_t) {
      const Range range = blocks[block];
      for (size_t row = 0; row < rows; ++row) {
        for (size_t i = range.first; i < range.end(); ++i) pivots_[i] += wide_[row * columns + i];
      }
    });
    for (size_t i = 0; i < width_; ++i) {
      pivots_[i] = i < columns ? pivots_[i] / static_cast<double>(rows) : pivots_[i - columns];
    }
  }

  template <class Value>
  void centre(const Value* values, size_t rows, ThreadPool& threads) const {
    const size_t elements = rows * problem_.columns;
    threads.for_each(tiles_.parts(), [&](size_t tile, size_t) {
      vectorised([range = tiles_[tile], values, elements, width = width_, centred = centred_,
                  pivots = pivots_, deviations = deviations_] {
        for (size_t row = 0; row < elements; row += width) {
          const size_t end = std::min(range.end(), elements - row);
#pragma omp simd
          for (size_t i = range.first; i < end; ++i) {
            const double offset = deviation(values[row + i], pivots[i]);
            deviations[i] += offset;
            centred[row + i] = static_cast<Real>(offset);
          }
        }
      });
    });
    std::fill(centred_ + elements, centred_ + round_up(elements, width_), Real{0});
  }

  void multiply(size_t wide_rows, const Partial<double>& partial, ThreadPool& threads) const {
    const cpu::MatrixView<const Real> panel{centred_, wide_rows, width_, width_};
    if constexpr (std::is_same_v<Real, double>) {
      if (uses_strips_)
        return cpu::add_gram_by_strips(panel, strips_, &partial.products(0, 0), threads);
    }
    const cpu::MatrixView<Real> products{products_, width_, width_, width_};
    const cpu::Update update = rows_ == 0 ? cpu::Update::replace : cpu::Update::add;
    cpu::gram_by_tiles(panel, update, products, threads);
  }

  void unfold(const Partial<double>& partial, ThreadPool& threads) const {
    const size_t columns = problem_.columns;
    const size_t used_width = rows_ > 0 ? width_ : 0;
    partial.rows() = static_cast<double>(rows_);
    const Split blocks{{0, columns}, 64};
    threads.for_each(blocks.parts(), [&](size_t block, size_t) {
      for (size_t i = blocks[block].first; i < blocks[block].end(); ++i) {
        partial.pivot(i) = rows_ > 0 ? pivots_[i] : 0;
        partial.deviations(i) = 0;
        for (size_t corner = 0; corner < used_width; corner += columns) {
          partial.deviations(i) += deviations_[corner + i];
          if (uses_strips_) continue;
          const Real* row = products_ + (corner + i) * width_ + corner;
          for (size_t j = 0; j <= i; ++j) partial.products(i, j) += static_cast<double>(row[j]);
        }
      }
    });
  }

  Problem problem_;
  Folding folding_;
  size_t width_;
  Split tiles_;
  double* wide_;
  Real* centred_;
  double* pivots_;
  double* deviations_;
  bool uses_strips_;  ///< whose products go straight to the partial
  double* strips_;
  Real* products_;
  size_t rows_ = 0;  ///< of the task so far
};

}  // namespace

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (problem.single_precision) return std::make_unique<CpuKernel<float>>(problem, setup.scratch);
  return std::make_unique<CpuKernel<double>>(problem, setup.scratch);
}

}  // namespace gpubatch::cov
