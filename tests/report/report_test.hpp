#pragma once

#include "batch/job_test.hpp"

namespace gpubatch::test {

/// Reports on runs whose records are made up, so that every figure has a known value.
class Report : public JobTest {
 protected:
  struct MadePoint {
    Json sweep;
    /// Null for a point that left none.
    Json record;
  };

  Report() { preamble = "export GPUBATCH_SITE=local"; }

  /// Of `pi`, complete, with `seconds` in stream and reduce, and 10 more in setup.
  static Json timed(double seconds, size_t ranks = 1, double operations = 1000);
  void make_run(const std::string& name, const std::vector<MadePoint>& points);

  /// The terminal's tables, with single spaces.
  std::string table(const std::string& runs);
  /// The rows of the CSV, as Python reads them.
  Json csv(const std::string& runs);
  /// One column of those rows, joined by "|".
  static std::string column(const Json& rows, const std::string& name);
  /// The page. It must be well formed, and have only elements and attributes that do nothing.
  std::string page(const std::string& runs);
};

}  // namespace gpubatch::test
