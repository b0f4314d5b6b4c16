#include <optional>
#include <utility>

#include "algorithms/pca/kernel.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::pca {
namespace {

class GpuSide {
 public:
  /// They are there once a step has begun.
  const double* hold(Arena& scratch, std::span<const double> values) {
    return uploads_.emplace_back(scratch.take<double>(values.size()), values).first;
  }

  void begin(const engine::Work& work) {
    for (const auto& [room, values] : std::exchange(uploads_, {})) {
      if (!values.empty()) work.launcher.stream->copy(room, values.data(), values.size_bytes());
    }
  }

  static void find_kept_rows(const engine::Work& work, std::uint8_t* is_kept) {
    const engine::Operand input = work.inputs[0];
    work.launcher.stream->fill(is_kept, 1, input.rows);
    gpu::for_each(work.launcher, input.size(), [=] __device__(size_t i) {
      if (!isfinite(input.at<double>(i))) is_kept[i / input.columns] = 0;
    });
  }

  static void fill(const engine::Work& work, Panel panel) {
    const engine::Operand input = work.inputs[0];
    gpu::for_each(work.launcher, input.size(), [=] __device__(size_t i) {
      const size_t row = panel.is_transposed ? i % input.rows : i / input.columns;
      const size_t column = panel.is_transposed ? i / input.rows : i % input.columns;
      panel.values[i] = panel.omits(row)
                            ? 0
                            : panel.element(input.at<double>(row * input.columns + column), column);
    });
  }

  static void mark_omitted(const engine::Work& work, const std::uint8_t* is_kept, size_t width,
                           double* scores) {
    gpu::for_each(work.launcher, work.inputs[0].rows * width, [=] __device__(size_t i) {
      if (is_kept[i / width] == 0) scores[i] = NAN;
    });
  }

 private:
  std::vector<std::pair<double*, std::span<const double>>> uploads_;
};

/// A strand's share of a column.
struct MomentsOf {
  engine::Operand input;
  const std::uint8_t* is_kept;
  size_t* fault;  ///< null if gaps are allowed

  __device__ Moments operator()(size_t column, gpu::Strand strand) const {
    double pivot = 0;
    double count = 0;
    double sum = 0;
    double squares = 0;
    double gaps = 0;
    for (size_t row = strand.index; row < input.rows; row += strand.count) {
      if (is_kept != nullptr && is_kept[row] == 0) continue;
      const double value = input.at<double>(row * input.columns + column);
      if (!isfinite(value) && gaps++ == 0 && fault != nullptr)
        gpu::report_fault(fault, input.first + row * input.columns + column);
      if (count++ == 0) pivot = value;
      sum += value - pivot;
      squares += (value - pivot) * (value - pivot);
    }
    return Moments::about(pivot, count, sum, squares, gaps);
  }
};

/// Without a reduction, each column has one thread.
void add_moments(const gpu::Launcher& launcher,
                 const std::optional<gpu::Reduction<Moments>>& reduction, MomentsOf moments_of,
                 Moments* moments) {
  const auto store = [=] __device__(size_t column, Moments own) {
    moments[column] = moments[column] + own;
  };
  const size_t columns = moments_of.input.columns;
  if (reduction) return reduction->run(launcher, columns, moments_of, store);
  gpu::for_each(launcher, columns, [=] __device__(size_t column) {
    store(column, moments_of(column, {0, 1}));
  });
}

class MomentKernel final : public engine::Kernel {
 public:
  MomentKernel(const Problem& problem, const engine::KernelSetup& setup)
      : missing_(problem.missing),
        columns_(problem.step_columns),
        is_kept_(problem.finds_rows_to_omit() ? setup.scratch.take<std::uint8_t>(problem.step_rows)
                                              : nullptr) {
    if (columns_ < 32 * kib)
      reduction_.emplace(setup.scratch, setup.block_size, columns_, problem.step_rows);
  }

  void warm_up(const engine::Work& work) override {
    work.cublas();  // for the passes after this one
    run(work);
  }

  void run(const engine::Work& work) override {
    if (is_kept_ != nullptr) GpuSide::find_kept_rows(work, is_kept_);
    add_moments(work.launcher, reduction_,
                {work.inputs[0], is_kept_, missing_ == Missing::error ? work.fault : nullptr},
                work.partial_as<Moments>());
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    gpu::add_into<Moments>(launcher, left, right, columns_);
  }

 private:
  Missing missing_;
  size_t columns_;
  std::uint8_t* is_kept_;
  std::optional<gpu::Reduction<Moments>> reduction_;
};

class GpuProductKernel final : public ProductKernel<GpuSide> {
 public:
  GpuProductKernel(const Problem& problem, Arena& scratch)
      : ProductKernel(problem, scratch), partial_size_(problem.partial_size()) {}

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    gpu::add_into<double>(launcher, left, right, partial_size_);
  }

 private:
  size_t partial_size_;
};

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (problem.product == Product::moments) return std::make_unique<MomentKernel>(problem, setup);
  return std::make_unique<GpuProductKernel>(problem, setup.scratch);
}

}  // namespace gpubatch::pca
