#pragma once

#include "engine/model/runner.hpp"
#include "workloads/pca/matrix.hpp"
#include "workloads/pca/pca.hpp"

namespace gpubatch::pca {

/// Runs the passes over the input. Each call is collective, and a partial is on rank 0 until the
/// next.
class Passes {
 public:
  /// `width` is that of the blocks to come.
  Passes(engine::Runner& on, Missing how, size_t width);

  engine::Runner& runner;
  const io::Source& input;
  const Missing missing;
  /// Of each column, on every rank, once the moments are known.
  std::vector<double> means;
  std::vector<double> scales;
  size_t finish_bytes = 0;  ///< as in Cost
  bool keeps_input = true;

  const Moments* moments();
  /// `block` is on every rank.
  const double* product(Product kind, const Matrix& block = {}, std::string title = {});
  void write_scores(const Matrix& block, engine::OutputSpec output);

 private:
  engine::Pass pass_for(Problem problem);

  size_t width_;
};

}  // namespace gpubatch::pca
