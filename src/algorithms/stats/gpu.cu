#include "algorithms/stats/stats.hpp"
#include "gpu/reduction.cuh"

namespace gpubatch::stats {
namespace {

constexpr size_t threads_to_fill_a_gpu = size_t{1} << 17;
constexpr size_t most_shared_counters = 8192;

template <class Sum>
struct StoreSummary {
  Sum* summaries;
  __device__ void operator()(size_t column, const Sum& summary) const {
    summaries[column] = summary;
  }
};

/// A strand's packets, in the hope that they hold no NaN or infinity.
template <class Stored>
__device__ RunAccumulator<Stored> summarise_finite(const gpu::Packet<Stored>* packets, size_t count,
                                                   gpu::Strand strand) {
  using Packet = gpu::Packet<Stored>;
  // Memory reaches its speed only with several packets on their way to each thread.
  constexpr size_t in_flight = std::min<size_t>(8, 32 / Packet::size);
  RunAccumulator<Stored> run;
  const auto add = [&](const Packet& packet) {
#pragma unroll
    for (const Stored element : packet.elements) run.add_unchecked(element);
  };
  size_t i = strand.index;
  if (i < count) run.start_at(packets[i].elements[0]);
  for (; i + (in_flight - 1) * strand.count < count; i += in_flight * strand.count) {
    Packet batch[in_flight];
#pragma unroll
    for (size_t j = 0; j < in_flight; ++j) batch[j] = packets[i + j * strand.count];
#pragma unroll
    for (const Packet& packet : batch) add(packet);
  }
#pragma unroll 1
  for (; i < count; i += strand.count) add(Packet{packets[i]});
  return run;
}

template <class Stored>
void summarise_all(const gpu::Reduction<SummaryOf<Stored>>& reduction, const engine::Work& work) {
  using Packet = gpu::Packet<Stored>;
  const auto* packets = work.inputs[0].as<Packet>();
  const auto* values = work.inputs[0].as<Stored>();
  const size_t count = work.inputs[0].size();
  const auto accumulate = [=] __device__(size_t, gpu::Strand strand) {
    const size_t whole = count / Packet::size;
    RunAccumulator<Stored> run = summarise_finite(packets, whole, strand);
    if (is_float_type<Stored> && !run.is_sound()) {
      run = {};
      for (size_t i = strand.index; i < whole; i += strand.count) {
        for (const Stored element : Packet{packets[i]}.elements) run.add(element);
      }
    }
    if (const size_t i = whole * Packet::size + strand.index; i < count) run.add(values[i]);
    return run.summary();
  };
  reduction.run(work.launcher, 1, accumulate,
                StoreSummary<SummaryOf<Stored>>{work.partial_as<SummaryOf<Stored>>()});
}

/// Threads stride by whole rows, so each stays in one column and their loads still coalesce.
template <class Stored>
void summarise_runs(const engine::Work& work, size_t threads, SummaryOf<Stored>* runs) {
  const auto* values = work.inputs[0].as<Stored>();
  const size_t count = work.inputs[0].size();
  gpu::for_each(work.launcher, threads, [=] __device__(size_t thread) {
    RunAccumulator<Stored> run;
    for (size_t i = thread; i < count; i += threads) run.add(values[i]);
    runs[thread] = run.summary();
  });
}

template <class Sum>
void add_runs(const gpu::Reduction<Sum>& reduction, const engine::Work& work, size_t columns,
              size_t runs_per_column, const Sum* runs) {
  const auto accumulate = [=] __device__(size_t column, gpu::Strand strand) {
    Sum sum{};
    for (size_t i = strand.index; i < runs_per_column; i += strand.count) {
      sum = sum + runs[i * columns + column];
    }
    return sum;
  };
  reduction.run(work.launcher, columns, accumulate, StoreSummary<Sum>{work.partial_as<Sum>()});
}

template <class Stored>
__global__ void __launch_bounds__(gpu::max_block_size)
    histogram_kernel(const Stored* values, size_t count, Histogram histogram,
                     unsigned long long* counters) {
  __shared__ unsigned block_counters[most_shared_counters];
  const size_t shared = histogram.counters() <= most_shared_counters ? histogram.counters() : 0;
  for (size_t i = threadIdx.x; i < shared; i += blockDim.x) block_counters[i] = 0;
  __syncthreads();
  for (size_t i = gpu::thread_number(); i < count; i += gpu::thread_count()) {
    const size_t counter = histogram.counter_of(static_cast<double>(value_of(values[i])));
    if (shared > 0) {
      atomicAdd(&block_counters[counter], 1U);
    } else {
      atomicAdd(&counters[counter], 1ULL);
    }
  }
  __syncthreads();
  for (size_t i = threadIdx.x; i < shared; i += blockDim.x) {
    if (block_counters[i] > 0) atomicAdd(&counters[i], block_counters[i]);
  }
}

template <class Stored>
class GpuKernel final : public engine::Kernel {
 public:
  GpuKernel(const Problem& problem, const engine::KernelSetup& setup)
      : problem_(problem),
        runs_per_column_(std::clamp<size_t>(threads_to_fill_a_gpu / problem.columns, 1,
                                            ceil_div(problem.task_rows, 8))),
        runs_(setup.scratch.take<SummaryOf<Stored>>(
            problem.columns > 1 ? runs_per_column_ * problem.columns : 0)),
        reduction_(setup.scratch, setup.block_size, problem.columns,
                   problem.columns > 1 ? runs_per_column_ : problem.task_rows) {}

  void run(const engine::Work& work) override {
    if (problem_.columns == 1) {
      summarise_all<Stored>(reduction_, work);
    } else {
      summarise_runs<Stored>(work, runs_per_column_ * problem_.columns, runs_);
      add_runs(reduction_, work, problem_.columns, runs_per_column_, runs_);
    }
    if (problem_.histogram.bins() > 0) count_bins(work);
  }

 private:
  void count_bins(const engine::Work& work) const {
    const gpu::Launcher& launcher = work.launcher;
    size_t* counters = problem_.counters_in(work.partial);
    launcher.stream->fill(counters, 0, problem_.histogram.counters() * sizeof(size_t));
    const size_t count = work.inputs[0].size();
    constexpr size_t values_per_thread = 64;
    histogram_kernel<<<gpu::blocks_for(ceil_div(count, values_per_thread), launcher.block_size),
                       launcher.block_size, 0, launcher.stream->get()>>>(
        work.inputs[0].as<Stored>(), count, problem_.histogram,
        reinterpret_cast<unsigned long long*>(counters));
    gpu::check(cudaGetLastError(), "launch the histogram");
  }

  Problem problem_;
  size_t runs_per_column_;
  SummaryOf<Stored>* runs_;
  gpu::Reduction<SummaryOf<Stored>> reduction_;
};

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return visit(problem.dtype, [&]<class Stored>(Stored) -> std::unique_ptr<engine::Kernel> {
    return std::make_unique<GpuKernel<Stored>>(problem, setup);
  });
}

}  // namespace gpubatch::stats
