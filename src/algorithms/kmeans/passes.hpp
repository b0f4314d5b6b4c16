#pragma once

#include "algorithms/kmeans/kernel.hpp"
#include "engine/model/runner.hpp"

namespace gpubatch::kmeans {

/// Runs the passes over the rows. They all have the same tasks, so resident rows serve them all.
/// Each call is collective, and its partial is on rank 0 until the next.
class Passes {
 public:
  Passes(engine::Runner& on, const io::Source& rows, neighbours::Space own_space, size_t clusters);

  engine::Runner& runner;
  const io::Source& input;
  const neighbours::Space space;
  const size_t k;

  /// Refuses, before any memory is taken for them, centres whose sums would not fit.
  void require_fit();
  /// With `labels`, it also writes that output.
  Sums<const double> sum(std::span<const double> centres, std::string title,
                         std::vector<engine::OutputSpec> labels = {});
  /// `finish_bytes` is what rank 0 will need to choose from the buckets.
  const double* sample(std::span<const double> centres, size_t buckets, std::uint64_t seed,
                       std::uint64_t stream, size_t finish_bytes);
  /// The `count` rows that lie farthest from their centres, or all that lie off them.
  std::span<const FarRow> farthest(std::span<const double> centres, size_t count);

 private:
  [[nodiscard]] size_t usual_task_rows() const;
  [[nodiscard]] Split next_tasks();
  [[nodiscard]] neighbours::Labelling labelling_by(std::span<const double> centres) const;
  /// What a rank holds beside the pass.
  [[nodiscard]] size_t held_bytes() const;
  /// Sets the problem's step, and leaves the merge to its caller.
  engine::Pass pass_for(Problem& problem, Split tasks);
};

/// As neighbours::explain_fault, with the option that a land mask needs.
std::string explain_flaw(const io::Source& rows, size_t fault);

/// Scales a row to unit length. False, and unchanged, if it has none.
bool normalise(std::span<double> row);

}  // namespace gpubatch::kmeans
