#include "workloads/generate/generate.hpp"

namespace gpubatch::generate {

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& /*setup*/) {
  return visit(problem.dtype, [&]<class Stored>(Stored) {
    return engine::kernel_from([problem](const engine::Work& work) {
      auto* groups = work.outputs[0].as<Group<Stored>>();
      const size_t first = work.outputs[0].first / Group<Stored>::size;
      const size_t count = ceil_div(work.outputs[0].size(), Group<Stored>::size);
      for (size_t i = 0; i < count; ++i) groups[i] = make_group<Stored>(problem, first + i);
    });
  });
}

}  // namespace gpubatch::generate
