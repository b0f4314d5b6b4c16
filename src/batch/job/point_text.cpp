#include "batch/job/point_text.hpp"

#include <fmt/format.h>

#include "batch/run_files.hpp"
#include "core/text.hpp"
#include "core/units.hpp"

namespace gpubatch::batch {
namespace {

size_t bytes_of(const YamlNode& node) {
  size_t bytes = sizeof node + node.key.size() + node.scalar.size() + node.place.source.size() +
                 node.key_place.source.size();
  for (const YamlNode& child : node.children) bytes += bytes_of(child);
  return bytes;
}

bool has_spaces(const YamlNode& node) { return contains_any(node.text(), " \t\n"); }

/// The folders of the earlier steps, given that of a point.
Values steps_from(const Job& job, std::string_view point_folder) {
  Values steps;
  for (const std::string& name : job.file.earlier_steps) {
    steps["steps." + name] =
        fmt::format("{}{}/../{}", point_folder, job.is_sweep ? "/.." : "", name);
  }
  return steps;
}

Values placeholders_of_launch(const Job& job, const Resources& asked) {
  Values values{{"nodes", std::to_string(job.pack ? 1 : asked.nodes)},
                {"ranks_per_node", std::to_string(job.pack ? 1 : asked.ranks_per_node)}};
  for (const std::string& name : node_variables()) values[to_lower(name)] = '@' + name + '@';
  return values;
}

}  // namespace

void ExpansionBudget::make_room_for(size_t points) {
  most_bytes_ = std::max(most_bytes_, points * 4 * kib);
}

void ExpansionBudget::charge(const YamlNode& value, size_t copies, const YamlNode& blamed) {
  spend(bytes_of(value) * copies, blamed);
}

std::string ExpansionBudget::admit(const YamlNode& node, std::string text) {
  spend(sizeof(std::string) + node.key.size() + text.size(), node);
  return text;
}

void ExpansionBudget::warn(const YamlNode& node, const std::string& message) {
  if (warned_places_.insert(node.place.says("")).second)
    warnings_.push_back(node.place.says(message));
}

void ExpansionBudget::spend(size_t bytes, const YamlNode& blamed) {
  bytes_ += bytes;
  if (bytes_ <= most_bytes_) return;
  blamed.refuse(fmt::format("with its points and placeholders written out, the job is more than {}",
                            format_size(most_bytes_)));
}

Values steps_for_a_shell(const Job& job) { return steps_from(job, "${GPUBATCH_RUN_DIR}"); }

const Words& node_variables() {
  static const Words names{"NODE_RANK", "MASTER_ADDR", "MASTER_PORT"};
  return names;
}

PointText::PointText(const Job& job, ExpansionBudget& budget)
    : job_(job),
      budget_(budget),
      steps_(steps_from(job, run_folder_sign)),
      variables_{{"GPUBATCH_JOB_DIR", job.file.path.parent_path()},
                 {"GPUBATCH_RUN_DIR", std::string(run_folder_sign)},
                 {"GPUBATCH_RESULT", fmt::format("{}/{}", run_folder_sign, result_file)}} {
  variables_.insert(steps_.begin(), steps_.end());
}

PointText::PointText(const Job& job, const Point& point, ExpansionBudget& budget)
    : PointText(job, budget) {
  if (job.points_have_rendezvous()) {
    placeholders_ = expanded_placeholders_ = masked_placeholders_ =
        placeholders_of_launch(job, point.resources);
    for (const YamlNode& item : job.file.root["command"].items())
      refuse_node_signs(item, item.text());
  }
  for (const auto& [name, value] : job.secrets) {
    refuse_node_signs(job.file.root["command"], value);
    masks_[name] = late_sign(name);
  }
  Values masked = variables_;
  masked.insert(masks_.begin(), masks_.end());
  for (const YamlNode& value : point.values.entries()) {
    const bool is_list = value.kind == YamlNode::Kind::list;
    const std::string text =
        is_list ? join(value.lines(), ",") : fill_placeholders(value, {}, steps_);
    refuse_node_signs(value, text);
    placeholders_[value.key] = text;
    const bool is_literal = is_list || has_spaces(value);
    masked_placeholders_[value.key] =
        is_literal ? text : budget.admit(value, expand_known(value, {}, masked));
    expanded_placeholders_[value.key] =
        with_late_values(masked_placeholders_[value.key], job.secrets);
  }
}

std::string PointText::literal(const YamlNode& node) const {
  return checked_text(node, fill_placeholders(node, placeholders_, steps_));
}

std::string PointText::variable(const YamlNode& node) const {
  std::string text = literal(node);
  for (const std::string& name : node_variables()) {
    if (!job_.points_have_rendezvous() || !contains(text, '@' + name + '@')) continue;
    node.refuse(fmt::format("only the command can take {{{{{}}}}}; the program has ${} already",
                            to_lower(name), name));
  }
  return text;
}

std::string PointText::code(const YamlNode& node, bool is_for_a_shell) const {
  if (!is_for_a_shell && job_.file.root["workdir"] && contains(node.text(), "${steps.")) {
    node.refuse("with a workdir, pass a step's folder to this code as an argument, or in env");
  }
  const Values steps = is_for_a_shell ? steps_for_a_shell(job_) : steps_from(job_, ".");
  return budget_.admit(node, fill_placeholders(node, placeholders_, steps));
}

std::string PointText::path(const YamlNode& node) const {
  return checked_text(node, expand_path(node, expanded_placeholders_, variables_));
}

std::string PointText::argument(const YamlNode& node, const Values& env, bool is_path) const {
  if (has_spaces(node)) return literal(node);
  Values variables = variables_;
  if (contains(node.text(), "${")) {
    if (!is_path) variables.insert(env.begin(), env.end());
    variables.insert(masks_.begin(), masks_.end());
  }
  return checked_text(node, is_path ? expand_path(node, masked_placeholders_, variables)
                                    : expand_known(node, masked_placeholders_, variables));
}

std::string PointText::list(const YamlNode& node) const {
  return checked_text(node, join(node.lines(), ","));
}

void PointText::refuse_node_signs(const YamlNode& node, std::string_view text) const {
  for (const std::string& name : node_variables()) {
    if (!job_.points_have_rendezvous() || !contains(text, '@' + name + '@')) continue;
    node.refuse(
        fmt::format("with this launch, @{}@ cannot be text; for its value, write {{{{{}}}}}", name,
                    to_lower(name)));
  }
}

std::string PointText::checked_text(const YamlNode& node, std::string text) const {
  const std::string unexpanded =
      contains(node.scalar, "$${") ? "" : first_variable(replaced(text, "\1${", ""));
  const std::string placeholder = placeholders_.empty() ? first_placeholder(text) : "";
  if (!unexpanded.empty()) {
    budget_.warn(
        node,
        unexpanded +
            " is passed as it is written; for its value in the job, use setup or [sh, -c, ...]");
  } else if (!placeholder.empty()) {
    budget_.warn(node, placeholder + " is passed as it is written, since the job has no sweep");
  }
  return budget_.admit(node, std::move(text));
}

}  // namespace gpubatch::batch
