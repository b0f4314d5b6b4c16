#pragma once

#include "batch/run/run.hpp"
#include "batch/run/status.hpp"

namespace gpubatch::cli {

/// What a RUN operand names: a run, one point of a run, or the runs of a pipeline.
struct Target {
  explicit Target(const std::filesystem::path& path);

  /// One for each run.
  [[nodiscard]] std::vector<batch::RunStatus> statuses() const;
  [[nodiscard]] std::vector<batch::RunStatus> statuses(batch::StatusQuery& query) const;
  /// Waits for the target to end, and returns its statuses.
  [[nodiscard]] std::vector<batch::RunStatus> wait() const;
  /// The point whose state is that of the whole.
  [[nodiscard]] batch::PointStatus deciding(const std::vector<batch::RunStatus>& found) const;
  /// The numbers of a run's points that are meant.
  [[nodiscard]] Range points_of(const batch::SubmittedRun& run) const;

  std::filesystem::path folder;
  std::optional<batch::Pipeline> pipeline;
  std::vector<batch::SubmittedRun> runs;
  std::optional<size_t> point;
};

/// With a leading "last" replaced by the run that was last submitted or resumed, of those in runs/
/// and in the current folder.
std::string with_last_found(const std::string& operand);
batch::Words with_last_found(batch::Words operands);

}  // namespace gpubatch::cli
