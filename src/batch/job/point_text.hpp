#pragma once

#include <set>

#include "batch/job/job.hpp"
#include "batch/yaml/yaml_node.hpp"

namespace gpubatch::batch {

/// What a job grows to as its points are written out, and what looks amiss on the way. A small file
/// can ask for any amount, by placeholders and by points.
class ExpansionBudget {
 public:
  /// Raises the limit for a sweep of very many points.
  void make_room_for(size_t points);

  /// Counts `copies` of a value, and refuses `blamed` if that is too much.
  void charge(const YamlNode& value, size_t copies, const YamlNode& blamed);
  /// Counts the text that `node` has become, and gives it back.
  std::string admit(const YamlNode& node, std::string text);

  [[nodiscard]] size_t bytes() const { return bytes_; }

  /// Once for each place, however many points it goes into.
  void warn(const YamlNode& node, const std::string& message);
  [[nodiscard]] const Words& warnings() const { return warnings_; }

 private:
  void spend(size_t bytes, const YamlNode& blamed);

  size_t most_bytes_ = 64 * mib;
  size_t bytes_ = 0;
  std::set<std::string> warned_places_;
  Words warnings_;
};

/// Writes out the text of a job file for one point, and warns of a name that stays as written.
/// Whatever it gives may hold run_folder_sign.
class PointText {
 public:
  /// Expands text that all points share.
  PointText(const Job& job, ExpansionBudget& budget);
  /// `point` needs only its values and resources.
  PointText(const Job& job, const Point& point, ExpansionBudget& budget);

  /// Returns the text with {{name}} and ${steps.NAME} replaced, and nothing else.
  [[nodiscard]] std::string literal(const YamlNode& node) const;
  /// The same for the value of a variable, which is set before any node knows its rank.
  [[nodiscard]] std::string variable(const YamlNode& node) const;
  /// The same for a line that a program will run, and whose variables are its own affair.
  [[nodiscard]] std::string code(const YamlNode& node, bool is_for_a_shell) const;
  /// Like literal(), but also replaces every ${VAR}.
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
  ExpansionBudget& budget_;
  Values steps_;
  /// The steps' too.
  Values variables_;
  Values placeholders_;
  /// The placeholders' values, with their variables replaced.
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
