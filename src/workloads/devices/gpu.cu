#include "gpu/reduction.cuh"
#include "workloads/devices/devices.hpp"

namespace gpubatch::devices {
namespace {

void add_whole_numbers(const gpu::Reduction<size_t>& reduction, const engine::Work& work) {
  const size_t count = terms(work.task);
  size_t* slot = work.partial_as<size_t>() + work.task;
  reduction.run(
      work.launcher, 1,
      [=] __device__(size_t, gpu::Strand strand) {
        size_t sum = 0;
        for (size_t i = strand.index; i < count; i += strand.count) sum += i;
        return sum;
      },
      [=] __device__(size_t, size_t sum) { *slot = sum; });
}

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& /*problem*/,
                                           const engine::KernelSetup& setup) {
  const gpu::Reduction<size_t> reduction(setup.scratch, setup.block_size, 1, terms(0));
  return engine::kernel_from([=](const engine::Work& work) { add_whole_numbers(reduction, work); });
}

}  // namespace gpubatch::devices
