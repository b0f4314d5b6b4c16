#include <optional>
#include <vector>

#include "algorithms/kmeans/gpu_sums.cuh"

namespace gpubatch::kmeans {
namespace {

constexpr unsigned row_block_size = 256;
constexpr std::uint32_t no_row = UINT32_MAX;
constexpr size_t far_block_rows = 64 * kib;

enum class Measure { scale, square };

/// A warp finds what takes a row to unit length, or its squared distance from its centre.
__global__ void __launch_bounds__(row_block_size)
    measure_kernel(Labelled step, Measure what, double* results) {
  const size_t row = gpu::thread_number() / gpu::warp_size;
  if (row >= step.rows.rows) return;
  const double* centre = step.centres + step.labels[row] * step.rows.columns;
  double square = 0;
  detail::visit_on_gpu(step.rows.dtype, [&]<class Stored>(Stored) {
#pragma unroll 4
    for (size_t i = threadIdx.x % gpu::warp_size; i < step.rows.columns; i += gpu::warp_size) {
      const double difference =
          step.value<Stored>(row, i) - (what == Measure::square ? centre[i] : 0);
      square += difference * difference;
    }
  });
  detail::reduce_warp(square, gpu::Add{});
  if (threadIdx.x % gpu::warp_size == 0)
    results[row] = what == Measure::square ? square : 1 / sqrt(square);
}

void measure(const gpu::Launcher& launcher, const Labelled& step, Measure what, double* results) {
  measure_kernel<<<gpu::blocks_for(step.rows.rows * gpu::warp_size, row_block_size), row_block_size,
                   0, launcher.stream->get()>>>(step, what, results);
  gpu::check(cudaGetLastError(), "launch the measuring of rows");
}

void sample(const engine::Work& work, const Problem& problem, Labelled step, const double* squares,
            std::uint32_t* winners) {
  double* partial = work.partial_as<double>();
  const size_t columns = step.rows.columns;
  const size_t first_row = step.rows.first / columns;
  const size_t buckets = problem.buckets;
  const double least = problem.least_square();
  const size_t count = std::min(buckets, step.rows.rows);
  gpu::for_each(
      work.launcher, count, [=, seed = problem.seed, stream = problem.stream] __device__(size_t i) {
        const auto bucket = Bucket<double>::at(partial, (first_row + i) % buckets, columns);
        winners[i] = no_row;
        for (size_t row = i; row < step.rows.rows; row += buckets) {
          if (bucket.offer(squares[row], least, philox(seed, first_row + row, stream)))
            winners[i] = row;
        }
      });
  gpu::for_each(work.launcher, count * columns, [=] __device__(size_t i) {
    const std::uint32_t row = winners[i / columns];
    if (row == no_row) return;
    Bucket<double>::at(partial, (first_row + row) % buckets, columns).row()[i % columns] =
        step.rows.at<double>(row * columns + i % columns) *
        (step.scales != nullptr ? step.scales[row] : 1);
  });
}

/// The host picks them, since this pass is rare and needs only 12 bytes of each row.
void find_farthest(const engine::Work& work, const Problem& problem, const Labelled& step,
                   const double* squares) {
  const gpu::Stream& stream = *work.launcher.stream;
  const size_t first_row = step.rows.first / step.rows.columns;
  const Split blocks{{0, step.rows.rows}, far_block_rows};
  std::vector<FarRow> list(problem.far_rows);
  std::vector<double> host_squares(blocks[0].count);
  std::vector<std::uint32_t> host_labels(blocks[0].count);
  for (size_t i = 0; i < blocks.parts(); ++i) {
    const Range rows = blocks[i];
    stream.download(host_squares.data(), squares + rows.first, rows.count * sizeof(double));
    stream.download(host_labels.data(), step.labels + rows.first,
                    rows.count * sizeof(std::uint32_t));
    offer_rows(list, {first_row + rows.first, rows.count}, host_squares.data(), host_labels.data(),
               problem.least_square());
  }
  stream.copy(work.partial, list.data(), list.size() * sizeof(FarRow));
  stream.wait();
}

void widen_labels(const engine::Work& work, const std::uint32_t* labels) {
  auto* wide = work.outputs[0].as<std::int64_t>();
  gpu::for_each(work.launcher, work.inputs[0].rows,
                [=] __device__(size_t row) { wide[row] = labels[row]; });
}

/// The rows first, since the priorities say which to take.
void merge_samples(const gpu::Launcher& launcher, size_t buckets, size_t columns, double* left,
                   const double* right) {
  gpu::for_each(launcher, buckets * columns, [=] __device__(size_t i) {
    const auto into = Bucket<double>::at(left, i / columns, columns);
    const auto from = Bucket<const double>::at(right, i / columns, columns);
    if (into.yields_to(from)) into.row()[i % columns] = from.row()[i % columns];
  });
  gpu::for_each(launcher, buckets, [=] __device__(size_t i) {
    Bucket<double>::at(left, i, columns).merge_header(Bucket<const double>::at(right, i, columns));
  });
}

/// A task is one step.
class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Problem& problem, std::unique_ptr<neighbours::Labeller> labeller,
            const engine::KernelSetup& setup)
      : problem_(problem),
        labeller_(std::move(labeller)),
        scales_(setup.scratch.take<double>(problem.labelling.step_rows)) {
    if (problem.sums()) {
      sums_.emplace(problem, setup);
    } else {
      squares_ = setup.scratch.take<double>(problem.labelling.step_rows);
      winners_ = setup.scratch.take<std::uint32_t>(problem.buckets);
    }
  }

  /// Rows of zeros would all be in doubt, which takes longer than loading the code.
  void warm_up(const engine::Work& /*work*/) override {}

  void run(const engine::Work& work) override {
    Labelled step{work.inputs[0], labeller_->label(work), labeller_->centres(), nullptr};
    if (problem_.is_cosine()) {
      measure(work.launcher, step, Measure::scale, scales_);
      step.scales = scales_;
    }
    if (!work.outputs.empty()) widen_labels(work, step.labels);
    if (sums_) {
      sums_->add(work.launcher, step,
                 {work.partial_as<double>(), problem_.labelling.k(), problem_.columns()});
    } else {
      measure(work.launcher, step, Measure::square, squares_);
      if (problem_.far_rows > 0) return find_farthest(work, problem_, step, squares_);
      sample(work, problem_, step, squares_, winners_);
    }
  }

  void merge(const gpu::Launcher& launcher, std::byte* left, const std::byte* right) override {
    if (sums_) return gpu::add_into<double>(launcher, left, right, problem_.partial_size());
    merge_samples(launcher, problem_.buckets, problem_.columns(), reinterpret_cast<double*>(left),
                  reinterpret_cast<const double*>(right));
  }

 private:
  Problem problem_;
  std::unique_ptr<neighbours::Labeller> labeller_;
  double* scales_;
  std::optional<ClusterSums> sums_;
  double* squares_ = nullptr;
  std::uint32_t* winners_ = nullptr;
};

}  // namespace

KernelMaker gpu_kernels(const Problem& problem) {
  return [problem, labellers = neighbours::gpu_labellers(problem.labelling)](
             const engine::KernelSetup& setup) {
    return std::make_unique<GpuKernel>(problem, labellers(setup), setup);
  };
}

}  // namespace gpubatch::kmeans
