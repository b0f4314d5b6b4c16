#include <algorithm>

#include "algorithms/matvec/matvec.hpp"
#include "core/dtype.hpp"
#include "cpu/vectors.hpp"

namespace gpubatch::matvec {

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return problem.visit([&]<class Number>(Number) {
    const size_t block_rows = std::max<size_t>(1, cpu::block_size / problem.step_columns);
    auto* x = setup.scratch.take<Number>(problem.step_columns);
    auto* a = setup.scratch.take<Number>(block_rows * problem.step_columns);
    auto* carry = setup.scratch.take<ProductSum<Number>>(1);

    return engine::kernel_from([=](const engine::Work& work) {
      const size_t columns = work.inputs[0].columns;
      const RowSink<Number> sink(problem, work, carry);
      convert(work.inputs[1], columns, x);
      const Split blocks{{0, work.inputs[0].rows}, block_rows};
      for (size_t number = 0; number < blocks.parts(); ++number) {
        const Range block = blocks[number];
        convert(work.inputs[0].from(block.first * columns), block.count * columns, a);
        for (size_t row = 0; row < block.count; ++row) {
          const size_t fault = sink.put(block.first + row, cpu::dot(a + row * columns, x, columns));
          if (fault != engine::no_fault) *work.fault = std::min(*work.fault, fault);
        }
      }
    });
  });
}

}  // namespace gpubatch::matvec
