#pragma once

#include <filesystem>
#include <map>
#include <optional>

#include "batch/run/status.hpp"
#include "batch/words.hpp"
#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::check {

enum class Verdict { pass, wrong, slow, failed, refused, timeout, cancelled };

std::string name_of(Verdict verdict);

/// Rates per second, by their keys in the record.
using Rates = std::map<std::string, double>;

/// One point of one job on one host, and what became of it.
struct Case {
  /// Unique within a check, and the same from one check to the next.
  std::string name;
  std::string job;
  /// Empty unless the job was sent to each node.
  std::string host;
  /// The sweep's values.
  std::string label;
  /// Empty if it was never submitted.
  std::filesystem::path folder;

  Verdict verdict = Verdict::pass;
  batch::Words problems;

  /// "4 gpu": how many ranks ran, and on what.
  std::string ranks;
  std::optional<double> seconds;
  Rates rates;
  /// The worst of its rates as a multiple of the baseline's, if that has any.
  std::optional<double> of_baseline;

  [[nodiscard]] bool passed() const { return verdict == Verdict::pass; }
  /// The first problem decides the verdict.
  void fail(Verdict how, std::string problem);
};

using Cases = std::vector<Case>;

/// Fills in a case that has ended, from its record.
void judge(Case& subject, const batch::PointStatus& status, const batch::YamlNode& expect);

/// A workload's `rates`, or those that a command put under that key of its result.
Rates rates_in(const Json& record);

}  // namespace gpubatch::check
