#pragma once

#include "batch/job/job.hpp"
#include "batch/job/ledger.hpp"

namespace gpubatch::batch {

/// Writes out the text of a job file for one point, and warns of a name that stays as written.
class PointText {
 public:
  /// `values` are the sweep's.
  PointText(const Job& job, const YamlNode& values, Ledger& ledger);

  /// With {{name}} replaced, and nothing else.
  [[nodiscard]] std::string literal(const YamlNode& node) const;
  /// The same for a line that a shell will read, and whose variables are the shell's affair.
  [[nodiscard]] std::string code(const YamlNode& node) const;
  /// With every ${VAR} replaced too. It may hold run_folder_sign.
  [[nodiscard]] std::string path(const YamlNode& node) const;
  /// The same for those that are set, here or in `env`, unless the text has spaces as a script
  /// does.
  [[nodiscard]] std::string argument(const YamlNode& node, const Values& env) const;
  /// A list, joined by commas.
  [[nodiscard]] std::string list(const YamlNode& node) const;

 private:
  [[nodiscard]] std::string checked_text(const YamlNode& node, std::string text) const;

  Ledger& ledger_;
  Values variables_;
  Values placeholders_;
  /// With the variables in them replaced.
  Values expanded_placeholders_;
};

}  // namespace gpubatch::batch
