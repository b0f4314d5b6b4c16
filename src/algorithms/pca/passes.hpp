#pragma once

#include "algorithms/pca/kernel.hpp"
#include "algorithms/pca/matrix.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::pca {

/// What the first pass finds.
struct ColumnSummary {
  size_t rows = 0;  ///< that are not left out
  size_t columns = 0;
  double variance = 0;  ///< the sum of the columns', as they are weighted and scaled

  /// What Y is multiplied by to be in the data's own units.
  [[nodiscard]] double unit() const {
    return std::sqrt(variance) * std::sqrt(static_cast<double>(rows - 1));
  }
};

/// How the input's columns become those of Y. One that is dropped has a mean of NaN.
struct Scaling {
  ColumnSummary summary;
  std::vector<double> means;
  std::vector<double> scales;
};

/// Runs the passes over the input. Each call is collective, and a partial is on rank 0 until the
/// next.
class Passes {
 public:
  /// `width` is that of the blocks to come.
  Passes(engine::Runner& on, const io::Source& x, Missing how, size_t width)
      : runner(on), input(x), missing(how), width_(width) {}

  engine::Runner& runner;
  const io::Source& input;
  const Missing missing;
  Scaling scaling;          ///< on every rank, after the first pass
  size_t finish_bytes = 0;  ///< as in Cost
  bool keeps_input = true;

  /// Refuses a later pass now, if it would not fit in memory.
  void require_fit(Product kind, size_t width);
  const Moments* moments();
  /// `block` is on every rank.
  const double* product(Product kind, const Matrix& block = {}, std::string title = {});
  void write_scores(const Matrix& block, engine::OutputSpec output);

 private:
  engine::Pass pass_for(Problem problem, bool is_next = true);

  size_t width_;
};

}  // namespace gpubatch::pca
