#include "algorithms/generate/generate.hpp"

#include "engine/model/output.hpp"

namespace gpubatch::generate {

void generate(engine::Runner& runner, const Problem& problem, const Shape& shape,
              engine::Output& output) {
  const size_t elements = shape.elements();
  const size_t usual = runner.usual_task_items(elements, size_of(problem.dtype));
  const Split tasks = runner.tasks_of(elements, round_up(usual, Group<std::uint8_t>::size));
  runner.run({.tasks = tasks.parts(),
              .task = engine::row_tasks(tasks, tasks.part_size, {}, {1}),
              .kernel = engine::kernels_for(problem),
              .arrays = {output.open(runner, problem.dtype, shape)},
              .cost = {.operations = static_cast<double>(elements)}});
}

void reference(const Problem& problem, size_t elements, Comparison& comparison) {
  visit(problem.dtype, [&]<class Stored>(Stored) {
    constexpr size_t size = Group<Stored>::size;
    for (size_t i = 0; i < elements; ++i) {
      const auto group = make_group<Stored>(problem, i / size);
      comparison.expect_element(i, value_of(group.elements[i % size]), 1);
    }
  });
}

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
