#include "algorithms/matvec/matvec.hpp"
#include "gpu/dot.cuh"

namespace gpubatch::matvec {
namespace {

/// A shorter row cannot keep a warp busy, and gets one thread.
constexpr size_t columns_for_a_warp = 64;

template <class Number, class Reader>
void multiply(const gpu::Reduction<ProductSum<Number>>& reduction, const engine::Work& work,
              RowSink<Number> sink, bool warp_per_row, Reader a, Reader x) {
  const size_t rows = work.inputs[0].rows;
  const size_t columns = work.inputs[0].columns;
  size_t* fault = work.fault;
  const auto accumulate = [=] __device__(size_t row, gpu::Strand strand) {
    return gpu::dot<Number>(a, row * columns, x, columns, strand);
  };
  const auto store = [=] __device__(size_t row, ProductSum<Number> sum) {
    if (const size_t bad = sink.put(row, sum); bad != engine::no_fault)
      gpu::report_fault(fault, bad);
  };
  if (warp_per_row) return reduction.run(work.launcher, rows, accumulate, store);
  gpu::for_each(work.launcher, rows, [=] __device__(size_t row) {
    store(row, accumulate(row, gpu::Strand{0, 1}));
  });
}

}  // namespace

std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup) {
  return problem.visit([&]<class Number>(Number) {
    const bool warp_per_row = problem.step_columns >= columns_for_a_warp;
    const gpu::Reduction<ProductSum<Number>> reduction(setup.scratch, setup.block_size,
                                                       warp_per_row ? problem.step_rows : 1,
                                                       problem.step_columns);
    auto* carry = setup.scratch.take<ProductSum<Number>>(1);
    return engine::kernel_from([=](const engine::Work& work) {
      const RowSink<Number> sink(problem, work, carry);
      gpu::with_readers<Number>(
          work.inputs[0], work.inputs[1], problem.step_columns,
          [&](auto a, auto x) { multiply(reduction, work, sink, warp_per_row, a, x); });
    });
  });
}

}  // namespace gpubatch::matvec
