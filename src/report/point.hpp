#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace gpubatch::report {

/// Names and their values, in the order in which they were written.
using Settings = std::vector<std::pair<std::string, std::string>>;

/// Empty if the name is not there.
std::string value_in(const Settings& settings, std::string_view name);

/// The time that runs are compared by: stream and reduce, or all of a command's.
inline const std::string compared_seconds = "seconds";

struct RankTime {
  std::string host;
  double seconds = 0;
  double kernel_seconds = 0;
};

struct Usage {
  std::optional<double> seconds;
  std::optional<double> bytes;
};

struct Histogram {
  double low = 0;
  double high = 0;
  size_t bins = 0;
  /// Each count is of this many bins, but the last may be of fewer.
  size_t bins_per_count = 1;
  std::vector<double> counts;
  size_t outside = 0;
};

/// A covariance or correlation matrix that a run wrote.
struct MatrixFile {
  /// Where it is if its run has moved, and where it was written.
  std::vector<std::filesystem::path> places;
  size_t columns = 0;
  std::optional<double> trace;
  bool is_correlation = false;
  /// If so, a CSV file has them in its first row and column.
  std::string dtype = "float64";  ///< The element type in the file.
};

/// One run of a program: what a report needs from its record.
struct Point {
  size_t number = 0;
  std::string workload;
  /// The record's status; without one, a state of `gpubatch status`, "unfinished" or "damaged".
  std::string state;
  std::string note;
  std::vector<std::string> warnings;
  /// Whether it continued from saved work, so that its clock covers only a part of the job.
  bool resumed = false;
  std::string started;

  size_t ranks = 0;
  std::string backend;
  std::string device;
  double bytes = 0;
  double operations = 0;
  /// Those that say what is computed and how, and not where things are kept.
  Settings options;

  /// Times and rates under their CSV names. Empty unless one start did all of the work.
  std::map<std::string, double> measures;
  std::vector<RankTime> rank_times;

  /// What the largest rank used in the point's last start.
  Usage used;
  Usage requested;

  /// The result's single values. Those of a nested object have names such as "test.loss".
  Settings result;
  /// Equal for points with equal results.
  size_t result_hash = 0;
  std::optional<Histogram> histogram;
  /// The variance that each of the first principal components explains.
  std::vector<double> explained_variance;
  std::optional<MatrixFile> matrix;
  bool lists_devices = false;

  [[nodiscard]] bool is_command() const { return workload == "command"; }
  /// Drops the times, and says why.
  void mark_resumed();
};

}  // namespace gpubatch::report
