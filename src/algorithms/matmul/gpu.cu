#include <array>
#include <optional>

#include "algorithms/matmul/kernel.hpp"
#include "gpu/blas.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::matmul {
namespace {

struct Largest {
  double value = 0;
  __device__ friend Largest operator+(Largest a, Largest b) { return {fmax(a.value, b.value)}; }
};

/// Subtracts `mean` from each row too, unless it is empty.
template <class Real>
const Real* widen(const gpu::Launcher& launcher, engine::Operand tile, engine::Operand mean,
                  Real* copy) {
  gpu::for_each(launcher, tile.size(), [=] __device__(size_t i) {
    copy[i] = tile.at<Real>(i) - (mean.size() > 0 ? mean.at<Real>(i % tile.columns) : 0);
  });
  return copy;
}

struct GpuSide {
  static constexpr bool is_gpu = true;
  static const double* widened(const engine::Work& work, const engine::Operand& tile,
                               double* copy) {
    return widen(work.launcher, tile, {}, copy);
  }
  static void add(const gpu::Launcher& launcher, std::byte* left, const std::byte* right,
                  size_t count) {
    gpu::add_into<double>(launcher, left, right, count);
  }
};

template <class Real>
void narrow_product(const engine::Work& work, DType dtype, const Real* product) {
  std::byte* output = work.outputs[0].data;
  gpu::for_each(work.launcher, work.outputs[0].size(),
                [=] __device__(size_t i) { store_result(dtype, output, i, product[i]); });
}

template <class Real>
void find_largest(const gpu::Reduction<Largest>& reduction, const engine::Work& work,
                  Copies<Real> copies, double* largest) {
  const size_t a_size = work.inputs[0].size();
  const size_t b_size = work.inputs[1].size();
  reduction.run(
      work.launcher, 2,
      [=] __device__(size_t tile, gpu::Strand strand) {
        Largest found;
        for (size_t i = strand.index; i < (tile == 0 ? a_size : b_size); i += strand.count) {
          found = found + Largest{fabs(static_cast<double>((tile == 0 ? copies.a : copies.b)[i]))};
        }
        return found;
      },
      [=] __device__(size_t tile, Largest found) { largest[tile] = found.value; });
}

/// Adds the step to the exact sums: from BLAS's product if there is one, and else term by term.
template <class Real>
void add_exactly(const engine::Work& work, const Real* product, ProductSum<Int128>* sums) {
  const engine::Operand a = work.inputs[0];
  const engine::Operand b = work.inputs[1];
  const engine::Slice tile = work.outputs[0];
  const bool first_step = work.first_step;
  const bool last_step = work.last_step;
  auto* output = work.outputs[0].as<std::int64_t>();
  size_t* fault = work.fault;
  gpu::for_each(work.launcher, tile.size(), [=] __device__(size_t i) {
    ProductSum<Int128> sum = first_step ? ProductSum<Int128>{} : sums[i];
    if (product != nullptr) sum.add(static_cast<std::int64_t>(product[i]), 1);
    const size_t row = i / b.columns;
    const size_t column = i % b.columns;
    for (size_t k = 0; product == nullptr && k < a.columns; ++k) {
      sum.add(a.at<Int128>(row * a.columns + k), b.at<Int128>(k * b.columns + column));
    }
    sums[i] = sum;
    output[i] = sum.value();
    if (last_step && sum.overflows()) gpu::report_fault(fault, tile.index_of(i));
  });
}

template <class Real>
class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Problem& problem, const engine::KernelSetup& setup)
      : problem_(problem),
        copies_(problem, setup.scratch),
        blas_workspace_(setup.scratch.take<std::byte>(blas_workspace_bytes())),
        largest_(setup.scratch.take<double>(2)),
        maxima_(setup.scratch, setup.block_size, 2,
                is_float(problem.output) ? 0 : problem.rows * problem.depth) {}

  void run(const engine::Work& work) override {
    if (!blas_) blas_.emplace(*work.launcher.stream, blas_workspace_, blas_workspace_bytes());
    const auto& inputs = work.inputs;
    const engine::Operand mean = problem_.centred ? inputs[2] : engine::Operand{};
    const Real* a = problem_.converts_a() ? widen(work.launcher, inputs[0], mean, copies_.a)
                                          : inputs[0].as<Real>();
    const Real* b = problem_.converts_b() ? widen(work.launcher, inputs[1], {}, copies_.b)
                                          : inputs[1].as<Real>();
    Real* product = problem_.converts_output() ? copies_.product : work.outputs[0].as<Real>();
    const auto multiply = [&](bool add) {
      gpu::product(blas_->handle(), a, b, work.outputs[0].rows, inputs[0].columns,
                   work.outputs[0].columns, add, product);
    };
    if (is_float(problem_.output)) {
      multiply(!work.first_step);
      if (work.last_step && problem_.converts_output())
        narrow_product(work, problem_.output, product);
    } else if (blas_is_exact(work)) {
      multiply(false);
      add_exactly(work, product, copies_.exact);
    } else {
      add_exactly<Real>(work, nullptr, copies_.exact);
    }
  }

 private:
  /// In proportion to the tiles, so that small ones fit a small --memory.
  [[nodiscard]] size_t blas_workspace_bytes() const {
    return std::clamp(problem_.rows * problem_.columns, 16 * kib, gpu::Blas::usual_workspace_bytes);
  }

  [[nodiscard]] bool blas_is_exact(const engine::Work& work) const {
    find_largest(maxima_, work, copies_, largest_);
    std::array<double, 2> largest{};
    work.launcher.stream->download(largest.data(), largest_, sizeof(largest));
    return exact_in_float64(largest[0], largest[1], work.inputs[0].columns);
  }

  Problem problem_;
  Copies<Real> copies_;
  std::byte* blas_workspace_;
  double* largest_;
  gpu::Reduction<Largest> maxima_;
  std::optional<gpu::Blas> blas_;
};

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (problem.real() == DType::float32) return std::make_unique<GpuKernel<float>>(problem, setup);
  return std::make_unique<GpuKernel<double>>(problem, setup);
}

std::unique_ptr<engine::Kernel> gpu_kernel(const Transposed& problem,
                                           const engine::KernelSetup& setup) {
  return std::make_unique<TransposedKernel<GpuSide>>(problem, setup.scratch);
}

}  // namespace gpubatch::matmul
