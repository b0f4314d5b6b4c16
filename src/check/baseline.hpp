#pragma once

#include "check/case.hpp"

namespace gpubatch::check {

/// The rates of earlier runs, which later ones must keep up with.
class Baseline {
 public:
  /// `folder` is a run's, or holds runs as a check's does. A rate may fall by the share
  /// `tolerance`.
  Baseline(const std::filesystem::path& folder, double tolerance);

  [[nodiscard]] bool covers(const Case& subject) const { return !rates_for(subject).empty(); }
  /// For the cases of one job. Repeats are judged together, by their median.
  void compare(Cases& cases) const;

  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }
  [[nodiscard]] double tolerance() const { return tolerance_; }

 private:
  struct Sample {
    std::string host;
    Rates rates;
  };

  void add_run(const std::filesystem::path& folder);
  /// The median on the case's own host if there is one, and else on all.
  [[nodiscard]] Rates rates_for(const Case& subject) const;

  std::filesystem::path folder_;
  double tolerance_;
  /// The samples, by the job's name and the point's label.
  std::map<std::pair<std::string, std::string>, std::vector<Sample>> samples_;
};

/// A share below one: "10%" or "0.1".
double parse_tolerance(std::string_view text);

}  // namespace gpubatch::check
