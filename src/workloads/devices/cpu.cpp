#include "core/simd.hpp"
#include "workloads/devices/devices.hpp"

namespace gpubatch::devices {

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& /*problem*/,
                                           const engine::KernelSetup& /*setup*/) {
  return engine::kernel_from([](const engine::Work& work) {
    work.partial_as<size_t>()[work.task] = vectorised([count = terms(work.task)] {
      size_t sum = 0;
      for (size_t i = 0; i < count; ++i) sum += i;
      return sum;
    });
  });
}

}  // namespace gpubatch::devices
