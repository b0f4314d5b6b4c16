#pragma once

#include "workloads/pca/pca.hpp"

namespace gpubatch::pca {

/// Every product, on either back end. `Side` fills panels and multiplies them.
template <class Side>
class ProductKernel : public engine::Kernel {
 public:
  ProductKernel(const Problem& problem, Arena& scratch)
      : problem_(problem),
        means_(side_.hold(scratch, problem.means)),
        scales_(side_.hold(scratch, problem.scales)),
        block_(side_.hold(scratch, problem.block)),
        panel_(scratch.take<double>(problem.step_rows * problem.step_columns)),
        scores_(scratch.take<double>(problem.step_rows * problem.width)),
        is_kept_(problem.finds_rows_to_omit() ? scratch.take<std::uint8_t>(problem.step_rows)
                                              : nullptr) {}

  void run(const engine::Work& work) override {
    const engine::Operand& input = work.inputs[0];
    const size_t rows = input.rows;
    const size_t columns = input.columns;
    const size_t width = problem_.width;
    const size_t first_row = input.first / input.stride;
    const size_t first_column = input.first % input.stride;
    side_.begin(work);
    if (is_kept_ != nullptr) Side::find_kept_rows(work, is_kept_);
    Side::fill(
        work, {panel_, problem_.product == Product::gram, problem_.missing == Missing::drop_columns,
               means_ + first_column, scales_ + first_column, is_kept_});

    auto* partial = work.partial_as<double>();
    if (problem_.product == Product::covariance)
      return side_.add_gram(panel_, rows, columns, partial);
    if (problem_.product == Product::gram) return side_.add_gram(panel_, columns, rows, partial);
    if (problem_.product == Product::transposed)
      return side_.add_transposed_product(panel_, block_ + first_row * width, rows, columns, width,
                                          partial);
    if (problem_.product == Product::image) {
      side_.product(panel_, block_, rows, columns, width, scores_);
      return side_.add_transposed_product(panel_, scores_, rows, columns, width, partial);
    }
    double* scores = work.outputs[0].as<double>() + (first_row * width - work.outputs[0].first);
    side_.product(panel_, block_, rows, columns, width, scores);
    if (is_kept_ != nullptr) Side::mark_omitted(work, is_kept_, width, scores);
  }

 private:
  Problem problem_;
  Side side_;
  const double* means_;
  const double* scales_;
  const double* block_;
  double* panel_;
  double* scores_;
  std::uint8_t* is_kept_;
};

}  // namespace gpubatch::pca
