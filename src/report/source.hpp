#pragma once

#include "report/point.hpp"

namespace gpubatch::report {

struct Spread {
  double median = 0;
  double least = 0;
  double most = 0;
};

struct Scaling {
  bool is_weak = false;
  size_t base_ranks = 0;
  double speedup = 0;
  double efficiency = 0;
};

/// The points of a run that have the same sweep values: one, or its repeats.
struct Case {
  std::string label;
  Settings sweep;
  std::vector<Point> points;

  std::optional<Scaling> scaling{};
  /// The case's time, divided by that of the same case in the first run.
  std::optional<double> relative_time{};

  /// Of a measure or of "result.KEY", over the points that have it. Nothing if none does.
  [[nodiscard]] std::optional<Spread> spread(const std::string& measure) const;
  /// The point of median time, or if none was timed, the first that has a result.
  [[nodiscard]] const Point& typical() const;
  /// "complete", "resumed", or for repeats "2 complete, 1 failed".
  [[nodiscard]] std::string state() const;
  [[nodiscard]] size_t timed_points() const;
  /// Whether there is a time that others can be divided by.
  [[nodiscard]] bool is_comparable() const;
};

/// What one operand names: a run's folder, or a record.
struct RecordSource {
  /// The operand, as it was given.
  std::string path;
  /// The last part of the path, unless another source has the same.
  std::string name;
  std::string job;
  std::string site;
  std::string workload;
  std::vector<Case> cases;
  /// The keys of the result that get a column and a figure each.
  std::vector<std::string> shown;

  [[nodiscard]] bool is_sweep() const { return !cases.front().sweep.empty(); }
  /// "dot on local, NVIDIA H200, 2026-12-25T12:00:00Z".
  [[nodiscard]] std::string description() const;
};

using RecordSources = std::vector<RecordSource>;

/// The size that a sweep's value stands for: "256", "1e9", "32K" or "1000x784".
std::optional<double> magnitude_of(const std::string& value);

/// Throws InputError for an operand that is neither a run's folder nor a record.
RecordSources load_sources(const std::vector<std::string>& operands);

/// Sets which results each source shows: those of `keys` that it has, or with no keys, the first
/// few that differ between the cases of a sweep. Refuses a key that no result has.
void choose_answers(RecordSources& sources, const std::vector<std::string>& keys);

}  // namespace gpubatch::report
