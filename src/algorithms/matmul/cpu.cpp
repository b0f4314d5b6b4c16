#include <algorithm>
#include <cmath>

#include "algorithms/matmul/kernel.hpp"
#include "core/dtype.hpp"
#include "core/thread_pool.hpp"
#include "cpu/blas.hpp"

namespace gpubatch::matmul {
namespace {

template <class Real>
const Real* widen(const engine::Operand& tile, Real* copy, ThreadPool& threads) {
  const Split blocks{{0, tile.size()}, 64 * kib};
  threads.for_each(blocks.parts(), [&](size_t i, size_t) {
    convert(tile.from(blocks[i].first), blocks[i].count, copy + blocks[i].first);
  });
  return copy;
}

struct CpuSide {
  static constexpr bool is_gpu = false;
  static const double* widened(const engine::Work& work, const engine::Operand& tile,
                               double* copy) {
    return widen(tile, copy, *work.threads);
  }
};

template <class Real>
class CpuKernel final : public engine::Kernel {
 public:
  CpuKernel(const Problem& problem, Arena& scratch)
      : problem_(problem),
        copies_(problem, scratch),
        mean_(scratch.take<Real>(problem.centred ? problem.depth : 0)) {}

  void run(const engine::Work& work) override {
    const Real* a = problem_.converts_a() ? widen(work.inputs[0], copies_.a, *work.threads)
                                          : work.inputs[0].as<Real>();
    const Real* b = problem_.converts_b() ? widen(work.inputs[1], copies_.b, *work.threads)
                                          : work.inputs[1].as<Real>();
    if (problem_.centred) centre(work);
    if (!is_float(problem_.output)) return add_integer_step(work);

    Real* product = problem_.converts_output() ? copies_.product : work.outputs[0].as<Real>();
    multiply(work, a, b, work.first_step ? cpu::Update::replace : cpu::Update::add, product);
    if (work.last_step && problem_.converts_output()) {
      for (size_t i = 0; i < work.outputs[0].size(); ++i)
        store_result(problem_.output, work.outputs[0].data, i, product[i]);
    }
  }

 private:
  void centre(const engine::Work& work) const {
    const size_t depth = work.inputs[0].columns;
    convert(work.inputs[2], depth, mean_);
    for (size_t row = 0; row < work.inputs[0].rows; ++row) {
      for (size_t i = 0; i < depth; ++i) copies_.a[row * depth + i] -= mean_[i];
    }
  }

  static void multiply(const engine::Work& work, const Real* a, const Real* b, cpu::Update update,
                       Real* product) {
    const size_t rows = work.outputs[0].rows;
    const size_t columns = work.outputs[0].columns;
    const size_t depth = work.inputs[0].columns;
    const Split bands{{0, rows}, 512};
    const Split panels{{0, columns}, 512};
    work.threads->for_each(bands.parts() * panels.parts(), [&](size_t i, size_t) {
      const Range band = bands[i / panels.parts()];
      const Range panel = panels[i % panels.parts()];
      cpu::product(cpu::MatrixView<const Real>{a, rows, depth, depth}.part(band, {0, depth}),
                   cpu::MatrixView<const Real>{b, depth, columns, columns}.part({0, depth}, panel),
                   update,
                   cpu::MatrixView<Real>{product, rows, columns, columns}.part(band, panel));
    });
  }

  static double largest(const Real* values, size_t count) {
    Real found = 0;
#pragma omp simd reduction(max : found)
    for (size_t i = 0; i < count; ++i) found = std::max(found, std::abs(values[i]));
    return found;
  }

  void add_integer_step(const engine::Work& work) const {
    const engine::Operand& a = work.inputs[0];
    const engine::Operand& b = work.inputs[1];
    if (work.first_step) std::fill_n(copies_.exact, work.outputs[0].size(), ProductSum<Int128>{});
    if (exact_in_float64(largest(copies_.a, a.size()), largest(copies_.b, b.size()), a.columns)) {
      multiply(work, copies_.a, copies_.b, cpu::Update::replace, copies_.product);
      for (size_t i = 0; i < work.outputs[0].size(); ++i) {
        copies_.exact[i].add(static_cast<std::int64_t>(copies_.product[i]), 1);
      }
    } else {
      work.threads->for_each(a.rows, [&](size_t row, size_t) {
        for (size_t k = 0; k < a.columns; ++k) {
          const auto factor = a.at<Int128>(row * a.columns + k);
          for (size_t j = 0; j < b.columns; ++j) {
            copies_.exact[row * b.columns + j].add(factor, b.at<Int128>(k * b.columns + j));
          }
        }
      });
    }
    for (size_t i = 0; work.last_step && i < work.outputs[0].size(); ++i) {
      if (copies_.exact[i].overflows())
        *work.fault = std::min(*work.fault, work.outputs[0].index_of(i));
      work.outputs[0].as<std::int64_t>()[i] = copies_.exact[i].value();
    }
  }

  Problem problem_;
  Copies<Real> copies_;
  Real* mean_;
};

}  // namespace

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (problem.real() == DType::float32)
    return std::make_unique<CpuKernel<float>>(problem, setup.scratch);
  return std::make_unique<CpuKernel<double>>(problem, setup.scratch);
}

std::unique_ptr<engine::Kernel> cpu_kernel(const Transposed& problem,
                                           const engine::KernelSetup& setup) {
  return std::make_unique<TransposedKernel<CpuSide>>(problem, setup.scratch);
}

}  // namespace gpubatch::matmul
