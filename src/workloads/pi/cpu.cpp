#include "core/simd.hpp"
#include "workloads/pi/pi.hpp"

namespace gpubatch::pi {

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& /*setup*/) {
  return engine::kernel_from([problem](const engine::Work& work) {
    *work.partial_as<size_t>() =
        vectorised([seed = problem.seed, samples = problem.tasks[work.task]] {
          size_t hits = hits_of_remainder(seed, samples);
          for (size_t pair = samples.first / 2; pair < samples.end() / 2; ++pair)
            hits += hits_of_pair(seed, pair);
          return hits;
        });
  });
}

}  // namespace gpubatch::pi
