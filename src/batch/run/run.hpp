#pragma once

#include <filesystem>
#include <functional>
#include <optional>

#include "batch/job/dialect_traits.hpp"
#include "batch/run_files.hpp"
#include "batch/scheduler/scheduler.hpp"
#include "batch/words.hpp"
#include "core/error.hpp"
#include "core/json.hpp"

namespace gpubatch::batch {

inline constexpr int stopped_status = static_cast<int>(ExitStatus::stopped);

/// scheduler_log_file for the first try, and scheduler.N.log for retry N.
std::string scheduler_log_of_try(size_t retries);

/// Gives one of a run's own files to `read`. Refuses another format, and calls the file damaged if
/// the JSON library throws.
void read_run_json(const std::filesystem::path& path, const std::function<void(const Json&)>& read);

/// A submitted job: its folder, and what run.json says.
struct SubmittedRun {
  struct Point {
    /// The id of the point's first job; its Chain has any later one.
    std::string job_id;
    /// The sweep's values, as "key=value ...".
    std::string label;
    /// Set by `cancel`, which the scheduler may soon forget.
    bool cancelled = false;
    std::string cluster{};
    /// The name of the script that was last submitted for it.
    std::string script{};
    std::optional<size_t> pack{};
    /// Its number, or its pack's, less this is its job's index in an array.
    size_t offset = 0;
  };

  static SubmittedRun load(const std::filesystem::path& folder);
  void save() const;

  [[nodiscard]] std::filesystem::path folder_of(size_t point) const;
  /// Where the point's job runs and keeps its log and chain: its own folder, or its pack's.
  [[nodiscard]] std::filesystem::path job_folder_of(size_t point) const;
  [[nodiscard]] bool has_queue() const { return traits_of(scheduler).has_queue(); }
  [[nodiscard]] size_t index_of(size_t point) const;
  /// The handle of the point's first job.
  [[nodiscard]] JobHandle handle_of(size_t point) const;
  /// Whether a job has written `path` since the point was last submitted.
  [[nodiscard]] bool has_written(size_t point, const std::filesystem::path& path) const;

  std::filesystem::path folder;
  std::string name;
  std::string site;
  std::string scheduler;
  bool is_sweep = false;
  std::vector<Point> points;
  size_t max_restarts = 0;
  size_t retries = 0;
  /// How many it has had. Those of a resume get new numbers, so that the earlier logs stay.
  size_t packs = 0;
  /// Whether the end of a point's job need not be the end of the point.
  bool may_change_jobs = false;
  size_t resumes = 0;
  /// The folders of the runs that must complete first.
  Words after{};
  /// Whether its program may save on a request to stop.
  bool heeds_stop = false;
  /// Where and when it was last submitted. The folder may have moved since.
  std::filesystem::path submitted_in{};
  std::time_t submitted_at = 0;
  /// The warnings that its dry runs gave.
  Words warnings{};
};

/// Whether it is the folder of a run or of a pipeline.
bool is_submitted(const std::filesystem::path& folder);

/// The runs and pipelines that lie directly in a folder, such as runs/ or a check's, by name.
/// Nothing for a folder that is one itself.
Words list_runs(const std::filesystem::path& folder);

/// Makes an NFS client ask the server again for a folder's names. It may otherwise repeat "no such
/// file" for a minute.
void refresh_folder(const std::filesystem::path& folder);

/// Null if the folder holds no record that is a JSON object.
Json read_record(const std::filesystem::path& folder, std::string_view name = record_file);

/// What a record says of how its program ended.
struct Verdict {
  std::string status;
  int exit_status = 0;
  std::string error;
  Words warnings{};
  /// Whether the job itself got TERM, as at a cancel or the end of its walltime.
  bool terminated = false;

  /// Whether another try might succeed: not after bad usage, or a program that cannot be run.
  [[nodiscard]] bool is_worth_a_retry() const;
};

Verdict verdict_of(const Json& record);
/// Nothing if the folder holds no readable record.
std::optional<Verdict> read_verdict(const std::filesystem::path& folder);

/// A submitted file of steps: its folder, which holds a run for each, and what pipeline.json says.
struct Pipeline {
  /// Nothing if the folder is not a pipeline's.
  static std::optional<Pipeline> load(const std::filesystem::path& folder);
  [[nodiscard]] std::string text() const;

  std::filesystem::path folder;
  std::string name;
  /// Each after those that it waits for.
  Words steps;
};

/// The folders of a pipeline's steps, or else `folder` itself.
Words runs_of(const std::filesystem::path& folder);

}  // namespace gpubatch::batch
