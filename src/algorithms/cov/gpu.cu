#include <optional>

#include "algorithms/cov/kernel.hpp"
#include "core/moments.hpp"
#include "gpu/blas.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::cov {
namespace {

/// The centred copy of a task that cuBLAS multiplies. Every task gets the same one, padded with
/// zeros, so that cuBLAS picks one kernel and has loaded it before the stream starts.
struct Panel {
  Folding folding;
  size_t pitch;    ///< Dsyrk is nearly twice as fast on a multiple of 64 columns
  size_t batches;  ///< a narrow product has too few tiles to fill a GPU, so it is cut by rows
  size_t batch_rows;
  size_t strips;  ///< threads per column

  explicit Panel(const Problem& problem)
      : folding(problem.columns, 64),
        pitch(round_up(folding.width(), folding.width() > 256 ? 64 : 16)) {
    const size_t wide_rows = ceil_div(problem.step_rows, folding.fold);
    const size_t tiles = ceil_div(pitch, 64) * ceil_div(pitch, 64);
    batches = pitch > 512 ? 1 : std::clamp<size_t>(512 / tiles, 1, ceil_div(wide_rows, 256));
    batch_rows = ceil_div(wide_rows, batches);
    strips = std::clamp<size_t>((size_t{1} << 19) / pitch, 1, ceil_div(wide_rows, 16));
  }

  [[nodiscard]] GPUBATCH_FN size_t rows() const { return batches * batch_rows; }
};

/// The device arrays of one lane.
template <class Real>
struct Arrays {
  Real* centred;
  Real* products;
  double* strip_sums;
  std::uint8_t* keep;  ///< for each row, under --nan omit
  ColumnMerge* merges;
};

template <class Stored>
void find_non_finite(const engine::Work& work, std::uint8_t* keep) {
  const engine::Operand input = work.inputs[0];
  const auto* packets = input.as<gpu::Packet<Stored>>();
  size_t* fault = work.fault;
  constexpr size_t size = gpu::Packet<Stored>::size;
  // A buffer is padded to whole packets.
  gpu::for_each(work.launcher, ceil_div(input.size(), size), [=] __device__(size_t number) {
    const gpu::Packet<Stored> packet = packets[number];
#pragma unroll
    for (size_t i = 0; i < size; ++i) {
      const size_t position = number * size + i;
      if (isfinite(value_of(packet.elements[i])) || position >= input.size()) continue;
      if (keep != nullptr) {
        keep[position / input.columns] = 0;
      } else {
        gpu::report_fault(fault, input.first + position);
      }
    }
  });
}

void count_rows(const gpu::Reduction<double>& reduction, const engine::Work& work,
                const std::uint8_t* keep, Partial<double> partial) {
  const size_t rows = work.inputs[0].rows;
  if (keep == nullptr) {
    gpu::for_each(work.launcher, 1,
                  [=] __device__(size_t) { partial.rows() = static_cast<double>(rows); });
    return;
  }
  reduction.run(
      work.launcher, 1,
      [=] __device__(size_t, gpu::Strand strand) {
        double kept = 0;
        for (size_t row = strand.index; row < rows; row += strand.count) kept += keep[row];
        return kept;
      },
      [=] __device__(size_t, double kept) { partial.rows() = kept; });
}

enum class Pass { mean, centre };

/// Sums each column in strips. The second pass subtracts the pivot first, and fills the panel.
template <Pass pass, class Stored, class Real>
void sum_strips(const engine::Work& work, Panel panel, Arrays<Real> arrays,
                Partial<double> partial) {
  const auto* values = work.inputs[0].as<Stored>();
  const size_t input_rows = work.inputs[0].rows;
  gpu::for_each(work.launcher, panel.strips * panel.pitch, [=] __device__(size_t thread) {
    const Folding folding = panel.folding;
    const size_t wide_column = thread % panel.pitch;
    const size_t column = wide_column % folding.columns;
    const size_t rows = wide_column < folding.width() ? input_rows : 0;
    const double pivot = pass == Pass::centre ? partial.pivot(column) : 0;
    const size_t row_in_fold = wide_column / folding.columns;
    double sum = 0;
#pragma unroll 4
    for (size_t wide_row = thread / panel.pitch; wide_row < panel.rows();
         wide_row += panel.strips) {
      const size_t row = wide_row * folding.fold + row_in_fold;
      double offset = 0;
      if (row < rows && (arrays.keep == nullptr || arrays.keep[row] != 0)) {
        offset = deviation(value_of(values[row * folding.columns + column]), pivot);
      }
      sum += offset;
      if (pass == Pass::centre) {
        arrays.centred[wide_row * panel.pitch + wide_column] = static_cast<Real>(offset);
      }
    }
    arrays.strip_sums[thread] = sum;
  });
}

void add_strips(Pass pass, const gpu::Reduction<double>& reduction, const gpu::Launcher& launcher,
                Panel panel, const double* strip_sums, Partial<double> partial) {
  const Folding folding = panel.folding;
  reduction.run(
      launcher, folding.columns,
      [=] __device__(size_t column, gpu::Strand strand) {
        double sum = 0;
        for (size_t i = strand.index; i < panel.strips * folding.fold; i += strand.count) {
          sum += strip_sums[i / folding.fold * panel.pitch + i % folding.fold * folding.columns +
                            column];
        }
        return sum;
      },
      [=] __device__(size_t column, double sum) {
        if (pass == Pass::centre) {
          partial.deviations(column) = sum;
        } else {
          partial.pivot(column) = partial.rows() > 0 ? sum / partial.rows() : 0;
        }
      });
}

/// Adds up the batches and the folded blocks into the partial's triangle.
template <class Real>
void unfold(const std::optional<gpu::Reduction<double>>& reduction, const gpu::Launcher& launcher,
            Panel panel, const Real* products, Partial<double> partial) {
  const Folding folding = panel.folding;
  const size_t columns = folding.columns;
  const auto accumulate = [=] __device__(size_t entry, gpu::Strand strand) {
    const size_t i = entry / columns;
    const size_t j = entry % columns;
    double sum = 0;
    for (size_t term = strand.index; j <= i && term < panel.batches * folding.fold;
         term += strand.count) {
      const size_t batch = folding.fold == 1 ? term : term / folding.fold;
      const size_t corner = (term - batch * folding.fold) * columns;
      sum += products[(batch * panel.pitch + corner + i) * panel.pitch + corner + j];
    }
    return sum;
  };
  const auto store = [=] __device__(size_t entry, double sum) {
    const size_t i = entry / columns;
    const size_t j = entry % columns;
    if (j <= i) partial.products(i, j) = sum;
  };
  if (reduction) return reduction->run(launcher, columns * columns, accumulate, store);
  gpu::for_each(launcher, columns * columns, [=] __device__(size_t entry) {
    store(entry, accumulate(entry, gpu::Strand{0, 1}));
  });
}

/// A task is one step: find its mean, widen and centre it, and multiply.
template <class Real>
class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Problem& problem, const engine::KernelSetup& setup)
      : problem_(problem),
        panel_(problem),
        arrays_{
            setup.scratch.take<Real>(panel_.rows() * panel_.pitch),
            setup.scratch.take<Real>(panel_.batches * panel_.pitch * panel_.pitch),
            setup.scratch.take<double>(panel_.strips * panel_.pitch),
            problem.omit_non_finite ? setup.scratch.take<std::uint8_t>(problem.step_rows) : nullptr,
            setup.scratch.take<ColumnMerge>(problem.columns)},
        blas_workspace_(setup.scratch.take<std::byte>(gpu::Blas::usual_workspace_bytes)),
        row_sum_(setup.scratch, setup.block_size, 1, problem.step_rows),
        column_sums_(setup.scratch, setup.block_size, problem.columns,
                     panel_.strips * panel_.folding.fold) {
    if (panel_.folding.fold > 1) {
      product_sums_.emplace(setup.scratch, setup.block_size, problem.columns * problem.columns,
                            panel_.batches * panel_.folding.fold);
    }
  }

  void warm_up(const engine::Work& work) override {
    blas(work);
    // Beyond this, one task takes longer than loading its code does.
    constexpr size_t widest_worth_warming = 4096;
    if (panel_.pitch > widest_worth_warming) return;
    run(work);
    merge(work.launcher, work.partial, work.partial);
  }

  void run(const engine::Work& work) override {
    const gpu::Launcher& launcher = work.launcher;
    const Partial<double> partial(work.partial_as<double>(), problem_.columns);
    if (arrays_.keep != nullptr) launcher.stream->fill(arrays_.keep, 1, work.inputs[0].rows);
    visit(problem_.dtype, [&]<class Stored>(Stored) {
      if constexpr (is_float_type<Stored>) {
        if (problem_.checks_values) find_non_finite<Stored>(work, arrays_.keep);
      }
      count_rows(row_sum_, work, arrays_.keep, partial);
      sum_strips<Pass::mean, Stored>(work, panel_, arrays_, partial);
      add_strips(Pass::mean, column_sums_, launcher, panel_, arrays_.strip_sums, partial);
      sum_strips<Pass::centre, Stored>(work, panel_, arrays_, partial);
      add_strips(Pass::centre, column_sums_, launcher, panel_, arrays_.strip_sums, partial);
    });
    blas(work).gram(arrays_.centred, panel_.batches, panel_.batch_rows, panel_.pitch,
                    arrays_.products);
    unfold(product_sums_, launcher, panel_, arrays_.products, partial);
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    merge_on_gpu(launcher, problem_.columns, arrays_.merges, left, right);
  }

 private:
  const gpu::Blas& blas(const engine::Work& work) {
    if (!blas_)
      blas_.emplace(*work.launcher.stream, blas_workspace_, gpu::Blas::usual_workspace_bytes);
    return *blas_;
  }

  Problem problem_;
  Panel panel_;
  Arrays<Real> arrays_;
  std::byte* blas_workspace_;
  gpu::Reduction<double> row_sum_;
  gpu::Reduction<double> column_sums_;
  std::optional<gpu::Reduction<double>> product_sums_;
  std::optional<gpu::Blas> blas_;
};

}  // namespace

void merge_on_gpu(const gpu::Launcher& launcher, size_t columns, ColumnMerge* merges,
                  std::byte* left_bytes, const std::byte* right_bytes) {
  const Partial<double> left(reinterpret_cast<double*>(left_bytes), columns);
  const Partial<const double> right(reinterpret_cast<const double*>(right_bytes), columns);
  gpu::for_each(launcher, columns,
                [=] __device__(size_t i) { merges[i] = plan_merge(left, right, i); });
  gpu::for_each(launcher, columns * columns, [=] __device__(size_t entry) {
    const size_t i = entry / columns;
    const size_t j = entry % columns;
    if (j > i) return;
    left.products(i, j) =
        merge_products(left.products(i, j), right.products(i, j), merges[i], merges[j]);
    if (j == i) merge_column(left, i, merges[i]);
  });
}

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  if (suits_byte_kernel(problem)) return byte_kernel(problem, setup);
  if (problem.single_precision) return std::make_unique<GpuKernel<float>>(problem, setup);
  return std::make_unique<GpuKernel<double>>(problem, setup);
}

}  // namespace gpubatch::cov
