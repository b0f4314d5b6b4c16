#pragma once

#include "batch/job/job.hpp"
#include "batch/job/ledger.hpp"

namespace gpubatch::batch {

/// Writes out the text of a job file for one point, and warns of a name that stays as written.
/// Whatever it gives may hold run_folder_sign.
class PointText {
 public:
  /// For text that all points share.
  PointText(const Job& job, Ledger& ledger);
  /// `point` needs only its values and resources.
  PointText(const Job& job, const Point& point, Ledger& ledger);

  /// With {{name}} and ${steps.NAME} replaced, and nothing else.
  [[nodiscard]] std::string literal(const YamlNode& node) const;
  /// The same for the value of a variable, which is set before any node knows its rank.
  [[nodiscard]] std::string variable(const YamlNode& node) const;
  /// The same for a line that a program will run, and whose variables are its own affair.
  [[nodiscard]] std::string code(const YamlNode& node, bool is_for_a_shell) const;
  /// With every ${VAR} replaced too.
  [[nodiscard]] std::string path(const YamlNode& node) const;
  /// The same for an argument of a command, with late signs for the job's secrets. One that is no
  /// path may also name `env`, and keeps its variables if it has spaces, as a script does.
  [[nodiscard]] std::string argument(const YamlNode& node, const Values& env, bool is_path) const;
  /// A list, joined by commas.
  [[nodiscard]] std::string list(const YamlNode& node) const;

 private:
  [[nodiscard]] std::string checked_text(const YamlNode& node, std::string text) const;
  void refuse_node_signs(const YamlNode& node, std::string_view text) const;

  const Job& job_;
  Ledger& ledger_;
  Values steps_;
  /// The steps' too.
  Values variables_;
  Values placeholders_;
  /// With the variables in them replaced.
  Values expanded_placeholders_;
  /// The same, with late signs for the job's secrets.
  Values masked_placeholders_;
  Values masks_;
};

/// What ${steps.NAME} becomes in a shell's line. No folder's name is put into code.
Values steps_for_a_shell(const Job& job);

/// The variables that only a running job knows. In a command, @NAME@ stands for each until then.
const Words& node_variables();

}  // namespace gpubatch::batch
