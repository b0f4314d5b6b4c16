#pragma once

#include <fstream>

#include "batch/job/job.hpp"
#include "batch/run/status.hpp"
#include "batch/script/plan.hpp"

// A pack's points are listed in its folder, one JSON object to a line after a heading, so that its
// script stays short and no worker holds them all.
namespace gpubatch::batch {

/// `shared` are the variables that the script sets.
std::string pack_list_text(const Job& job, size_t pack, const std::filesystem::path& gpubatch,
                           const Values& shared);

struct PackedPoint {
  std::filesystem::path folder;
  Task task;
};

class PackList {
 public:
  explicit PackList(const std::filesystem::path& folder);

  size_t size = 0;
  /// What each point's folder gets links to, by their names.
  Values links;

  /// `position` must be higher at each call.
  PackedPoint read(size_t position);

 private:
  std::string line(size_t number);

  std::filesystem::path folder_;
  std::ifstream file_;
  size_t lines_read_ = 0;
};

struct PackCounts {
  size_t points = 0;
  size_t complete = 0;
  /// How many points another start of the job would run.
  size_t unfinished = 0;
};

/// Whether the point in `folder` has yet to run, or to go on: it has neither completed nor failed,
/// and nobody has stopped or cancelled it by itself.
bool is_unfinished(const std::filesystem::path& folder);
PackCounts count_points(const std::filesystem::path& pack_folder);

/// Tells the state of a pack's points from their own files and from the state of its job.
class PackStatus {
 public:
  /// `point` is any of the pack's.
  PackStatus(const SubmittedRun& run, size_t point, PointStatus job);

  [[nodiscard]] PointStatus of(size_t point) const;

 private:
  [[nodiscard]] PointStatus with(State state, std::optional<int> exit_status,
                                 std::string reason) const;
  [[nodiscard]] PointStatus without_record(size_t point) const;

  const SubmittedRun& run_;
  PointStatus job_;
  /// Whether the job says that it has left no point unfinished.
  bool has_run_all_ = false;
};

}  // namespace gpubatch::batch
