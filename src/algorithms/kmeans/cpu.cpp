#include <algorithm>

#include "algorithms/kmeans/kernel.hpp"
#include "core/dtype.hpp"
#include "core/simd.hpp"

namespace gpubatch::kmeans {
namespace {

class CpuKernel final : public engine::Kernel {
 public:
  CpuKernel(const Problem& problem, const engine::KernelSetup& setup)
      : problem_(problem),
        labeller_(neighbours::cpu_labellers(problem.labelling)(setup)),
        squares_(setup.scratch.take<double>(problem.labelling.step_rows)),
        values_(setup.scratch.take<double>(setup.threads * problem.columns())) {}

  void run(const engine::Work& work) override {
    const std::uint32_t* labels = labeller_->label(work);
    if (*work.fault != engine::no_fault) return;
    const engine::Operand& input = work.inputs[0];
    const size_t first_row = input.first / input.columns;
    if (!work.outputs.empty())
      std::copy_n(labels, input.rows,
                  work.outputs[0].as<std::int64_t>() + first_row - work.outputs[0].first);

    // A cluster or a bucket is one thread's, and takes its rows in order.
    const Sums<double> sums{work.partial_as<double>(), problem_.labelling.k(), input.columns};
    const size_t shares = work.threads->size();
    work.threads->for_each(shares, [&](size_t share, size_t) {
      double* values = values_ + share * input.columns;
      for (size_t row = 0; row < input.rows; ++row) {
        const size_t place =
            problem_.buckets > 0 ? (first_row + row) % problem_.buckets : labels[row];
        if (place % shares != share) continue;
        squares_[row] =
            widen(input, row, labeller_->centres() + labels[row] * input.columns, values);
        if (problem_.far_rows > 0) continue;
        if (problem_.sums()) {
          add(sums, place, values, labeller_->centres() + place * input.columns);
        } else if (const auto bucket = Bucket<double>::at(sums.numbers, place, input.columns);
                   bucket.offer(squares_[row], problem_.least_square(),
                                philox(problem_.seed, first_row + row, problem_.stream))) {
          std::copy_n(values, input.columns, bucket.row());
        }
      }
    });
    if (problem_.far_rows > 0) {
      offer_rows({work.partial_as<FarRow>(), problem_.far_rows}, {first_row, input.rows}, squares_,
                 labels, problem_.least_square());
    }
    for (size_t row = 0; problem_.sums() && row < input.rows; ++row) {
      sums.squares() += squares_[row];
      sums.marks() += mark_of(first_row + row, labels[row]);
    }
  }

 private:
  /// Returns the row's squared distance from the centre.
  double widen(const engine::Operand& input, size_t row, const double* centre,
               double* values) const {
    const size_t columns = input.columns;
    convert(input.from(row * columns), columns, values);
    return vectorised([=, is_cosine = problem_.is_cosine()] {
      double square = 0;
      if (is_cosine) {
#pragma omp simd reduction(+ : square) simdlen(16)
        for (size_t i = 0; i < columns; ++i) square += values[i] * values[i];
        const double scale = 1 / std::sqrt(square);
#pragma omp simd
        for (size_t i = 0; i < columns; ++i) values[i] *= scale;
        square = 0;
      }
#pragma omp simd reduction(+ : square) simdlen(16)
      for (size_t i = 0; i < columns; ++i)
        square += (values[i] - centre[i]) * (values[i] - centre[i]);
      return square;
    });
  }

  static void add(const Sums<double>& sums, size_t cluster, const double* values,
                  const double* centre) {
    sums.size(cluster) += 1;
    vectorised([=, own = sums.of(cluster), columns = sums.columns] {
#pragma omp simd
      for (size_t i = 0; i < columns; ++i) own[i] += values[i] - centre[i];
    });
  }

  Problem problem_;
  std::unique_ptr<neighbours::Labeller> labeller_;
  double* squares_;
  double* values_;
};

}  // namespace

KernelMaker cpu_kernels(const Problem& problem) {
  return [problem](const engine::KernelSetup& setup) {
    return std::make_unique<CpuKernel>(problem, setup);
  };
}

}  // namespace gpubatch::kmeans
