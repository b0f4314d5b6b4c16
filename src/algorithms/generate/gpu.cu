#include "algorithms/generate/generate.hpp"
#include "gpu/for_each.cuh"

namespace gpubatch::generate {
namespace {

template <class Stored>
void fill(Problem problem, const engine::Work& work) {
  auto* groups = work.outputs[0].as<Group<Stored>>();
  const size_t first = work.outputs[0].first / Group<Stored>::size;
  gpu::for_each(work.launcher, ceil_div(work.outputs[0].size(), Group<Stored>::size),
                [=] __device__(size_t i) { groups[i] = make_group<Stored>(problem, first + i); });
}

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& /*setup*/) {
  return visit(problem.dtype, [&]<class Stored>(Stored) {
    return engine::kernel_from(
        [problem](const engine::Work& work) { fill<Stored>(problem, work); });
  });
}

}  // namespace gpubatch::generate
