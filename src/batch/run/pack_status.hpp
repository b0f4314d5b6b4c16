#pragma once

#include "batch/run/status.hpp"

namespace gpubatch::batch {

/// Tells the state of a pack's points from their own files and from the state of its job.
class PackStatus {
 public:
  /// `point` is any of the pack's.
  PackStatus(const Run& run, size_t point, PointStatus job);

  [[nodiscard]] PointStatus of(size_t point) const;

 private:
  [[nodiscard]] PointStatus with(State state, std::optional<int> exit_status,
                                 std::string reason) const;
  [[nodiscard]] PointStatus without_record(size_t point) const;

  const Run& run_;
  PointStatus job_;
  /// Whether the job says that it has left no point unfinished.
  bool has_run_all_ = false;
};

}  // namespace gpubatch::batch
