#pragma once

#include "batch/run/status.hpp"
#include "core/file.hpp"
#include "core/stopwatch.hpp"

namespace gpubatch::batch {

/// Looks for the end of a run. It looks at the run's files often, and asks the scheduler when they
/// change and otherwise ever more rarely. Outlasts a scheduler that does not answer for a while.
class Watch {
 public:
  /// With `point`, it looks for the end of that one.
  explicit Watch(std::filesystem::path folder, std::optional<size_t> point = {})
      : folder_(std::move(folder)), point_(point) {}

  /// Returns the run's status once it has ended, and nothing before.
  std::optional<RunStatus> look();
  /// Seconds until the next look is due. They grow with the wait.
  [[nodiscard]] double pause() const { return pause_; }
  /// What the run was held up by at the last look, if anything is known.
  [[nodiscard]] const std::string& delay() const { return delay_; }

 private:
  /// Changes when the run is cancelled or resumed, and when its last point leaves a record.
  using Progress = std::pair<std::optional<FileStamp>, bool>;

  bool query_is_due();
  bool is_over(const RunStatus& status);

  std::filesystem::path folder_;
  std::optional<size_t> point_;
  /// Read again only when its file changes, since it may be large.
  SubmittedRun run_;
  std::optional<FileStamp> run_stamp_;
  Stopwatch waited_;
  double pause_ = 0;
  std::string delay_;
  Progress progress_;
  double progress_at_ = 0;
  double query_at_ = 0;
  int failed_queries_ = 0;
  std::optional<double> gone_at_;
};

/// Returns when the run has ended. Says on stderr why it is queued, since that may be for ever.
RunStatus wait_for(const std::filesystem::path& folder, std::optional<size_t> point = {});

}  // namespace gpubatch::batch
