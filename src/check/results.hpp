#pragma once

#include "check/baseline.hpp"
#include "core/json.hpp"

namespace gpubatch::check {

inline constexpr int results_format = 1;
inline constexpr std::string_view results_file = "check.json";

/// All that a check found.
struct Results {
  std::filesystem::path folder;
  std::string site;
  /// When the check started, in UTC, as 2026-12-25T12:00:00.
  std::string started;
  double seconds = 0;
  /// Null if there is none.
  const Baseline* baseline = nullptr;
  Cases cases;
};

size_t count_failures(const Cases& cases);

/// Formats the results for people: a row for each case, what went wrong, and a summary.
std::string to_table(const Results& results);
Json to_json(const Results& results);

/// Replaces each control character with a space.
std::string one_line(std::string text);

/// JUnit XML, with one test case for each case. A failed one carries the end of its log.
std::string to_junit(const Results& results);

}  // namespace gpubatch::check
