#pragma once

#include <memory>

#include "algorithms/matmul/matmul.hpp"
#include "core/product_sum.hpp"
#include "engine/model/kernel.hpp"

namespace gpubatch::matvec {

/// The product for a B of one column, by dot products of rows: with no BLAS, and summed in float64
/// or exactly. Collective.
void multiply(engine::Runner& runner, const matmul::Factors& factors, engine::Output& output);

/// A step is some whole rows of A, or part of one row that is too long for a step.
struct Problem {
  DType a;
  DType x;
  size_t columns;
  size_t step_rows;
  size_t step_columns;

  template <class Function>
  decltype(auto) visit(Function&& function) const {
    return visit_sum_type(a, x, columns, function);
  }
};

/// Where the sums of one step's rows go: to the output, or on to the row's next step.
template <class Number>
class RowSink {
 public:
  RowSink(const Problem& problem, const engine::Work& work, ProductSum<Number>* carry)
      : dtype_(result_type(problem.a, problem.x)),
        first_row_(work.inputs[0].first / problem.columns),
        output_(work.outputs[0].data + (first_row_ - work.outputs[0].first) * size_of(dtype_)),
        carry_(carry),
        begins_row_(work.inputs[1].first == 0),
        ends_row_(work.inputs[1].first + work.inputs[1].size() == problem.columns) {}

  /// Returns the row's number in A if its sum overflows.
  GPUBATCH_FN size_t put(size_t row, ProductSum<Number> sum) const {
    if (!begins_row_) sum = *carry_ + sum;
    if (!ends_row_) *carry_ = sum;
    if (ends_row_) store_result(dtype_, output_, row, sum.value());
    return ends_row_ && sum.overflows() ? first_row_ + row : engine::no_fault;
  }

 private:
  DType dtype_;
  size_t first_row_;
  std::byte* output_;
  ProductSum<Number>* carry_;
  bool begins_row_;
  bool ends_row_;
};

std::unique_ptr<engine::Kernel> cpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);
std::unique_ptr<engine::Kernel> gpu_kernel(const Problem& problem,
                                           const engine::KernelSetup& setup);

}  // namespace gpubatch::matvec
